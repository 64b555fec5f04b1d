package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints records with the Java client, and whether it would have chosen their partition. Arguments: brokers, topic, count. */
public final class ReadRecords {
    private ReadRecords() {}

    public static void main(String[] arguments) {
        var settings = Map.<String, Object>of("bootstrap.servers", arguments[0], "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partitions = consumer.partitionsFor(arguments[1]);
            consumer.assign(partitions.stream().map(info -> new TopicPartition(info.topic(), info.partition())).toList());
            int left = Integer.parseInt(arguments[2]);
            while (left > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    int chosen = BuiltInPartitioner.partitionForKey(record.key().getBytes(UTF_8), partitions.size());
                    var id = new String(record.headers().lastHeader("id").value(), UTF_8);
                    System.out.println("record " + id + "|" + record.value() + "|" + (chosen == record.partition()));
                    left--;
                }
            }
        }
    }
}
