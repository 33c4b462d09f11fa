import com.fasterxml.jackson.databind.*;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;

/** Minute windows per app, exactly once: BROKERS NAME INPUT FOLDER, then `windows` for results or `alerts`. */
public class KafkaStreamsJobs {
    public static class Value { public double value; }
    public static class Event { public long timestamp; public String app; public Value value; }

    record Totals(long count, double sum, double max) {
        Totals with(double value) { return new Totals(count + 1, sum + value, Math.max(max, value)); }
        byte[] bytes() { return ByteBuffer.allocate(24).putLong(count).putDouble(sum).putDouble(max).array(); }
        static Totals of(ByteBuffer bytes) { return new Totals(bytes.getLong(), bytes.getDouble(), bytes.getDouble()); }
    }

    static final ObjectReader JSON =
        new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Event.class);

    static Event event(String topic, byte[] bytes) {
        try { return JSON.readValue(bytes); } catch (IOException error) { throw new UncheckedIOException(error); }
    }

    public static void main(String[] args) {
        boolean alerts = args[4].equals("alerts");
        Serde<Event> events = Serdes.serdeFrom((topic, event) -> null, KafkaStreamsJobs::event);
        Serde<Totals> totals = Serdes.serdeFrom(
            (topic, value) -> value == null ? null : value.bytes(),
            (topic, bytes) -> bytes == null ? null : Totals.of(ByteBuffer.wrap(bytes)));
        StreamsBuilder builder = new StreamsBuilder();
        KTable<Windowed<String>, Totals> windows = builder
            .stream(args[2], Consumed.with(Serdes.String(), events)
                .withTimestampExtractor((record, previous) -> ((Event) record.value()).timestamp))
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofMinutes(1)))
            .aggregate(() -> new Totals(0, 0, Double.NEGATIVE_INFINITY), (key, event, sofar) -> sofar.with(event.value.value),
                Materialized.with(Serdes.String(), totals));
        KStream<Windowed<String>, Totals> results = alerts
            ? windows.toStream().filter((window, sofar) -> sofar.max() > 1000)
            : windows.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())).toStream();
        results
            .map((window, end) -> KeyValue.pair(window.key(), "{\"app\":\"" + window.key() + "\",\"count\":" + end.count()
                + ",\"sum\":" + end.sum() + ",\"max\":" + end.max() + "}"))
            .to(args[1], Produced.with(Serdes.String(), Serdes.String()));
        Properties settings = new Properties();
        settings.putAll(Map.of(
            "bootstrap.servers", args[0], "application.id", args[1], "state.dir", args[3],
            "processing.guarantee", "exactly_once_v2", "statestore.cache.max.bytes", "268435456"));
        if (!alerts) {  // for alerts it keeps its default, a commit every 100 ms
            settings.putAll(Map.of(
                "commit.interval.ms", "1000", "consumer.max.poll.records", "10000", "producer.batch.size", "262144",
                "producer.transaction.timeout.ms", "120000"));
        }
        new KafkaStreams(builder.build(), settings).start();
    }
}
