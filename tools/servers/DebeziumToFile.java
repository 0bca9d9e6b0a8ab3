import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.UncheckedIOException;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/** Runs Debezium's engine. Takes the output file, and then settings as name=value. */
public class DebeziumToFile {
  public static void main(String[] args) throws IOException {
    Properties settings = new Properties();
    for (int place = 1; place < args.length; place++) {
      String[] setting = args[place].split("=", 2);
      settings.setProperty(setting[0], setting[1]);
    }
    Writer out = Files.newBufferedWriter(Path.of(args[0]));
    DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> consumer = (events, committer) -> {
      try {
        for (ChangeEvent<String, String> event : events) {
          out.write(event.destination() + "\t" + event.key() + "\t" + event.value() + "\n");
          committer.markProcessed(event);
        }
        out.flush();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      committer.markBatchFinished();
    };
    DebeziumEngine.create(Json.class).using(settings).notifying(consumer).build().run();
    System.exit(1);
  }
}
