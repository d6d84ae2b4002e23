// Writes messages.jsonl: one short history of votes, as each real serializer puts it. In this folder:
//
//   mvn -q dependency:copy-dependencies -DoutputDirectory=/tmp/samples
//   java -cp '/tmp/samples/*' Samples.java > messages.jsonl
//
// Bytes are written as Latin-1 text.

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.cloudevents.core.builder.CloudEventBuilder;
import io.cloudevents.jackson.JsonFormat;
import io.cloudevents.kafka.KafkaMessageFactory;
import io.debezium.data.Envelope;
import io.debezium.data.VariableScaleDecimal;
import io.debezium.transforms.ExtractNewRecordState;
import java.io.ByteArrayOutputStream;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.*;
import java.util.*;
import org.apache.avro.generic.*;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

public class Samples {
    record Change(String op, int id, String user, String item, String stars) {}

    static final List<Change> HISTORY = List.of(
        new Change("r", 1, "ann", "A", "4.5"), new Change("c", 2, "bob", "A", "1.0"),
        new Change("c", 3, "bob", "B", "2.0"), new Change("u", 3, "cy", "C", "3.5"),
        new Change("d", 2, "", "", "0.0"));
    static final Instant START = Instant.ofEpochSecond(1_700_000_000);
    static final Schema KEY = SchemaBuilder.struct().field("id", Schema.INT32_SCHEMA).build();
    static final Schema SOURCE = SchemaBuilder.struct().name("io.debezium.connector.postgresql.Source")
        .field("table", Schema.STRING_SCHEMA).field("ts_ms", Schema.INT64_SCHEMA).build();

    public static void main(String[] arguments) throws Exception {
        Schema fixed = Decimal.schema(1), variable = VariableScaleDecimal.schema();
        connect("connect", rows(fixed), true);
        connect("debezium", changes(fixed), true);
        connect("debezium-bare", changes(fixed), false);
        connect("debezium-variable", changes(variable), false);
        for (String mode : List.of("rewrite", "tombstone")) {
            var flatten = new ExtractNewRecordState<SourceRecord>();
            flatten.configure(Map.of("delete.tombstone.handling.mode", mode, "add.fields", "source.ts_ms"));
            connect("flat-" + mode, changes(fixed).stream().map(flatten::apply).filter(Objects::nonNull).toList(), true);
        }
        Envelope envelope = envelope(row(fixed));
        Struct truncate = envelope.truncate(source(5), START);
        connect("truncate", List.of(record(null, envelope.schema(), truncate)), true);
        cloudEvents();
        avro();
    }

    static Schema row(Schema stars) {
        return SchemaBuilder.struct().name("shop.reviews.Value").optional().field("id", Schema.INT32_SCHEMA)
            .field("user_id", Schema.STRING_SCHEMA).field("product_id", Schema.STRING_SCHEMA).field("stars", stars).build();
    }

    static Struct row(Schema schema, Change c) {
        Schema kind = schema.field("stars").schema();
        BigDecimal stars = new BigDecimal(c.stars);
        return new Struct(schema).put("id", c.id).put("user_id", c.user).put("product_id", c.item)
            .put("stars", kind.type() == Schema.Type.STRUCT ? VariableScaleDecimal.fromLogical(kind, stars) : stars);
    }

    static Envelope envelope(Schema row) {
        return Envelope.defineSchema().withName("shop.reviews.Envelope").withRecord(row).withSource(SOURCE).build();
    }

    static Struct source(int second) {
        return new Struct(SOURCE).put("table", "reviews").put("ts_ms", START.plusSeconds(second).toEpochMilli());
    }

    static SourceRecord record(Change c, Schema schema, Struct value) {
        Struct key = c == null ? null : new Struct(KEY).put("id", c.id);
        return new SourceRecord(Map.of(), Map.of(), "votes", 0, key == null ? null : KEY, key, schema, value);
    }

    static List<SourceRecord> rows(Schema stars) {
        Schema row = row(stars);
        return HISTORY.stream().map(c -> c.op.equals("d") ? record(c, null, null) : record(c, row, row(row, c))).toList();
    }

    /** As from Postgres by default: an update has no `before`, and a delete's holds only the id. */
    static List<SourceRecord> changes(Schema stars) {
        Schema schema = row(stars);
        Envelope envelope = envelope(schema);
        var records = new ArrayList<SourceRecord>();
        for (Change c : HISTORY) {
            Struct row = row(schema, c), source = source(records.size());
            records.add(record(c, envelope.schema(), switch (c.op) {
                case "r" -> envelope.read(row, source, START);
                case "c" -> envelope.create(row, source, START);
                case "u" -> envelope.update(null, row, source, START);
                default -> envelope.delete(row, source, START);
            }));
            if (c.op.equals("d")) records.add(record(c, null, null));
        }
        return records;
    }

    static void connect(String name, List<SourceRecord> records, boolean schemas) throws Exception {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", schemas), false);
        for (SourceRecord r : records) {
            print(name, converter.fromConnectData("votes", r.keySchema(), r.key()),
                converter.fromConnectData("votes", r.valueSchema(), r.value()), List.of());
        }
    }

    static void cloudEvents() throws Exception {
        for (String mode : List.of("structured", "base64", "binary")) {
            for (Change c : HISTORY) {
                String data = "{\"id\":%d,\"user\":\"%s\",\"item\":\"%s\",\"stars\":%s}".formatted(c.id, c.user, c.item, c.stars);
                int second = HISTORY.indexOf(c);
                var event = CloudEventBuilder.v1().withId("e" + second).withSource(URI.create("/shop"))
                    .withType(c.op.equals("d") ? "review.deleted" : "review.saved")
                    .withTime(START.plusSeconds(second).atOffset(ZoneOffset.UTC))
                    .withData("application/json", data.getBytes()).build();
                var writer = KafkaMessageFactory.createWriter("votes");
                var sent = mode.equals("binary") ? writer.writeBinary(event)
                    : writer.writeStructured(event, new JsonFormat(mode.equals("base64"), false));
                print("cloudevents-" + mode, null, sent.value(), sent.headers());
            }
        }
    }

    /** Apache Avro's bytes, behind the frames of schemas 1 and 2. */
    static void avro() throws Exception {
        var key = new org.apache.avro.Schema.Parser().parse(new java.io.File("key.avsc"));
        var value = new org.apache.avro.Schema.Parser().parse(new java.io.File("change.avsc"));
        for (Change c : HISTORY) {
            var row = new GenericRecordBuilder(value.getField("before").schema().getTypes().get(1))
                .set("id", c.id).set("user_id", c.user).set("product_id", c.item)
                .set("stars", ByteBuffer.wrap(new BigDecimal(c.stars).unscaledValue().toByteArray())).build();
            var source = new GenericRecordBuilder(value.getField("source").schema())
                .set("ts_ms", source(HISTORY.indexOf(c)).get("ts_ms")).build();
            var change = new GenericRecordBuilder(value).set(c.op.equals("d") ? "before" : "after", row)
                .set("source", source).set("op", c.op).build();
            byte[] id = framed(1, new GenericRecordBuilder(key).set("id", c.id).build());
            print("debezium-avro", id, framed(2, change), List.of());
            if (c.op.equals("d")) print("debezium-avro", id, null, List.of());
        }
    }

    static byte[] framed(int schema, GenericRecord record) throws Exception {
        var out = new ByteArrayOutputStream();
        out.write(ByteBuffer.allocate(5).put((byte) 0).putInt(schema).array());
        new GenericDatumWriter<>(record.getSchema()).write(record, EncoderFactory.get().directBinaryEncoder(out, null));
        return out.toByteArray();
    }

    static void print(String name, byte[] key, byte[] value, Iterable<Header> headers) throws Exception {
        var named = new TreeMap<String, String>();
        headers.forEach(header -> named.put(header.key(), text(header.value())));
        var json = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
        System.out.println(json.writeValueAsString(Arrays.asList(name, text(key), text(value), named)));
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, ISO_8859_1);
    }
}
