import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.namesrv.NamesrvStartup;
import org.apache.rocketmq.store.DefaultMessageStore;

/** Runs a name server and a broker in one JVM. Its argument is the folder of their settings. */
public class RocketmqLauncher {
  public static void main(String[] args) throws Exception {
    keepToLoopback();
    NamesrvStartup.main0(new String[] {"-c", args[0] + "/namesrv.properties"});
    var broker = BrokerStartup.createBrokerController(new String[] {"-c", args[0] + "/broker.properties"});
    var store = (DefaultMessageStore) BrokerStartup.start(broker).getMessageStore();
    // The broker's own cleaner first runs after a minute, so a file asks for the same steps at once.
    for (var request = Path.of(args[0], "expire"); ; Thread.sleep(50)) {
      if (!Files.exists(request)) continue;
      while (store.getCommitLog().deleteExpiredFile(0, 0, 0, true) > 0) {}
      for (var queues : store.getConsumeQueueTable().values())
        for (var queue : queues.values()) queue.correctMinOffset(store.getMinPhyOffset());
      Files.delete(request);
    }
  }

  /** The HA port, and on 4.x every port, binds to this JVM's one wildcard address, which no setting changes. */
  private static void keepToLoopback() throws Exception {
    var holderOf = InetAddress.class.getDeclaredMethod("holder");
    holderOf.setAccessible(true);
    var holder = holderOf.invoke(new InetSocketAddress(0).getAddress());
    var address = holder.getClass().getDeclaredField("address");
    address.setAccessible(true);
    address.setInt(holder, 0x7f000001);
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress())
      throw new IllegalStateException("the servers would listen on every address");
  }
}
