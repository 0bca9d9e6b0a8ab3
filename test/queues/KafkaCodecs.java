import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Takes a broker and a topic, and writes 300 messages in each codec with Kafka's own producer. */
public class KafkaCodecs {
  public static void main(String[] args) {
    for (String codec : new String[] {"gzip", "snappy", "lz4", "zstd"}) {
      Map<String, Object> settings =
          Map.of("bootstrap.servers", args[0], "compression.type", codec, "batch.size", 200_000, "linger.ms", 1000);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (int i = 0; i < 300; i++) producer.send(new ProducerRecord<>(args[1], (codec + i + " ").repeat(100)));
      }
    }
  }
}
