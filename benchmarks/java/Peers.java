import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.*;

/**
 * The Java peers, and the producer that fills their topic.
 *
 * <p>Each keeps the latest vote per user and item, and a count and a sum per item. It prints the
 * seconds from its first record to its last, and then, untimed, its top 10 under a fixed prior.
 */
public class Peers {
  static final JsonFactory JSON = new JsonFactory();

  record Vote(String item, String user, int rating, long time) {
    static Vote parse(byte[] message) {
      try (JsonParser parser = JSON.createParser(message)) {
        String item = null, user = null;
        int rating = 0;
        long time = 0;
        parser.nextToken();
        for (String name; (name = parser.nextFieldName()) != null; ) {
          switch (name) {
            case "item" -> item = parser.nextTextValue();
            case "user" -> user = parser.nextTextValue();
            case "rating" -> rating = parser.nextIntValue(0);
            default -> time = parser.nextLongValue(0);
          }
        }
        return new Vote(item, user, rating, time);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    String key() {
      return item + "\0" + user;
    }

    long packed() {
      return time << 3 | rating;
    }

    /** Returns the change to the item's count << 32 | sum, or null if the held vote is later. */
    Long change(Long held) {
      if (held == null) return (1L << 32) + rating;
      return held >> 3 > time ? null : rating - (held & 7);
    }
  }

  /** Counts records from any thread, and times them from the first to the last. */
  static class Watch {
    final AtomicLong seen = new AtomicLong();
    final CompletableFuture<Double> seconds = new CompletableFuture<>();
    final long events;
    volatile long start;

    Watch(long events) {
      this.events = events;
    }

    void tick() {
      long count = seen.incrementAndGet();
      if (count == 1) start = System.nanoTime();
      if (count == events) seconds.complete((System.nanoTime() - start) / 1e9);
    }
  }

  /** Arguments: load BROKER TOPIC FILE, or plain|streams BROKER TOPIC EVENTS MEAN WEIGHT STATE. */
  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[1]);
    if (args[0].equals("load")) {
      load(settings, args[2], Path.of(args[3]));
      return;
    }
    settings.put("max.poll.records", 10_000);
    settings.put("receive.buffer.bytes", 1 << 20);
    Watch watch = new Watch(Long.parseLong(args[3]));
    Map<String, Long> totals =
        args[0].equals("plain")
            ? plain(settings, args[2], watch)
            : streams(settings, args[2], watch, Path.of(args[6]));
    System.out.println(watch.seconds.get());

    double mean = Double.parseDouble(args[4]), weight = Double.parseDouble(args[5]);
    Comparator<Map.Entry<String, Long>> best =
        Comparator.comparingDouble(
            e -> -(e.getValue().intValue() + weight * mean) / ((e.getValue() >> 32) + weight));
    totals.entrySet().stream().sorted(best.thenComparing(Map.Entry::getKey)).limit(10)
        .forEach(e -> System.out.println(e.getKey() + " " + (e.getValue() >> 32)));
    Runtime.getRuntime().halt(0);
  }

  static void load(Properties settings, String topic, Path file) throws IOException {
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        var lines = Files.lines(file)) {
      lines.forEach(
          line -> producer.send(new ProducerRecord<>(topic, Vote.parse(line.getBytes()).item, line)));
    }
  }

  /** One consumer and two hash maps, with no durability. */
  static Map<String, Long> plain(Properties settings, String topic, Watch watch) {
    var bytes = new ByteArrayDeserializer();
    var consumer = new KafkaConsumer<>(settings, bytes, bytes);
    consumer.assign(
        consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
    consumer.seekToBeginning(List.of());
    Map<String, Long> votes = new HashMap<>(1 << 24), totals = new HashMap<>(1 << 21);
    while (!watch.seconds.isDone()) {
      for (var record : consumer.poll(Duration.ofSeconds(1))) {
        Vote vote = Vote.parse(record.value());
        votes.compute(vote.key(), (key, held) -> {
          Long change = vote.change(held);
          if (change == null) return held;
          totals.merge(vote.item, change, Long::sum);
          return vote.packed();
        });
        watch.tick();
      }
    }
    return totals;
  }

  /** The Processor API on two threads, with in-memory stores and their changelogs. */
  static Map<String, Long> streams(Properties settings, String topic, Watch watch, Path state)
      throws Exception {
    settings.put("application.id", state.getFileName().toString());
    settings.put("state.dir", state.toString());
    settings.put("num.stream.threads", 2);
    settings.put("statestore.cache.max.bytes", 512 << 20);
    settings.put("producer.batch.size", 1 << 18);
    settings.put("producer.linger.ms", 100);

    class Fold implements Processor<byte[], byte[], Void, Void> {
      KeyValueStore<String, Long> votes, totals;

      public void init(ProcessorContext<Void, Void> context) {
        votes = context.getStateStore("votes");
        totals = context.getStateStore("totals");
      }

      public void process(Record<byte[], byte[]> record) {
        Vote vote = Vote.parse(record.value());
        String key = vote.key();
        Long change = vote.change(votes.get(key));
        if (change != null) {
          votes.put(key, vote.packed());
          totals.put(vote.item, Objects.requireNonNullElse(totals.get(vote.item), 0L) + change);
        }
        watch.tick();
      }
    }
    var bytes = new ByteArrayDeserializer();
    Topology topology =
        new Topology()
            .addSource("in", bytes, bytes, topic)
            .addProcessor("fold", Fold::new, "in")
            .addStateStore(store("votes"), "fold")
            .addStateStore(store("totals").withCachingEnabled(), "fold");
    KafkaStreams streams = new KafkaStreams(topology, settings);
    streams.start();
    watch.seconds.get();

    Map<String, Long> totals = new HashMap<>();
    var type = QueryableStoreTypes.<String, Long>keyValueStore();
    streams.store(StoreQueryParameters.fromNameAndType("totals", type)).all()
        .forEachRemaining(pair -> totals.put(pair.key, pair.value));
    return totals;
  }

  static StoreBuilder<KeyValueStore<String, Long>> store(String name) {
    return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.String(), Serdes.Long());
  }
}
