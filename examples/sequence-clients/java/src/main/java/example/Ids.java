package example;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.MetricsConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import rowbridge.sequence.v1.NextIdRequest;
import rowbridge.sequence.v1.NextIdsRequest;
import rowbridge.sequence.v1.SequenceService;

/** A Dubbo consumer that prints one ID, and then a batch of five. */
public final class Ids {
  public static void main(String[] args) {
    String token = System.getenv("SEQUENCE_TOKEN");
    if (args.length != 1 || token == null || token.isEmpty()) {
      System.err.println("usage: SEQUENCE_TOKEN=TOKEN java example.Ids HOST:PORT[,HOST:PORT]");
      System.exit(1);
    }
    try {
      SequenceService sequence = connect(args[0].split(","));
      System.out.println(sequence.nextId(NextIdRequest.newBuilder().setToken(token).build()).getId());
      NextIdsRequest batch = NextIdsRequest.newBuilder().setToken(token).setCount(5).build();
      sequence.nextIds(batch).getIdsList().forEach(System.out::println);
    } catch (RuntimeException error) {
      System.err.println(error.getMessage());
      System.exit(1);
    }
    // Dubbo's threads would keep the process alive.
    System.exit(0);
  }

  private static SequenceService connect(String[] addresses) {
    ReferenceConfig<SequenceService> reference = new ReferenceConfig<>();
    reference.setInterface(SequenceService.class);
    reference.setProxy("nativestub");
    reference.setUrl(Arrays.stream(addresses).map(one -> "tri://" + one).collect(Collectors.joining(";")));
    reference.setTimeout(10_000);
    // Start even while an instance is down. A retry on another can leave a gap, but never repeats an ID.
    reference.setCheck(false);
    reference.setCluster("failover");

    // The rest keeps Dubbo from opening a port, and from calling anything but those addresses.
    // It pings each network interface that is not ignored, to choose an address of its own.
    System.setProperty("dubbo.network.interface.ignored", ".*");
    ApplicationConfig application = new ApplicationConfig("ids");
    application.setQosEnable(false);
    application.setRegisterConsumer(false);
    application.setMetadataType("local");
    application.setEnableFileCache(false);
    MetricsConfig metrics = new MetricsConfig();
    metrics.setProtocol("disabled");
    metrics.setExportMetricsService(false);

    DubboBootstrap.getInstance()
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE))
        .metrics(metrics)
        .reference(reference)
        .start();
    return reference.get();
  }
}
