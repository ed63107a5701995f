import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.zip.CRC32;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.Utf8;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.KeyValueStore;

/** small_fold.py on Kafka Streams: one stream thread, RocksDB behind the record cache, exactly-once. */
public class Streams {
    static final int KEPT = 20;

    /** Bare Avro bodies, with Avro's fast reader and reused buffers. For one thread. */
    static final class Avro implements Serde<GenericRecord> {
        final GenericDatumReader<GenericRecord> reader;
        final GenericDatumWriter<GenericRecord> writer;
        final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
        BinaryDecoder decoder;
        BinaryEncoder encoder;

        Avro(Schema schema) {
            GenericData.get().setFastReaderEnabled(true);
            reader = new GenericDatumReader<>(schema);
            writer = new GenericDatumWriter<>(schema);
        }

        public Serializer<GenericRecord> serializer() {
            return (topic, record) -> {
                try {
                    buffer.reset();
                    encoder = EncoderFactory.get().binaryEncoder(buffer, encoder);
                    writer.write(record, encoder);
                    encoder.flush();
                    return buffer.toByteArray();
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            };
        }

        public Deserializer<GenericRecord> deserializer() {
            return (topic, body) -> {
                if (body == null) return null;
                try {
                    decoder = DecoderFactory.get().binaryDecoder(body, decoder);
                    return reader.read(null, decoder);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            };
        }
    }

    static GenericRecord empty(Schema schema) {
        GenericRecord tally = new GenericData.Record(schema);
        for (String field : List.of("count", "failures", "chain")) tally.put(field, 0L);
        tally.put("recent", new ArrayList<GenericRecord>());
        return tally;
    }

    @SuppressWarnings("unchecked")
    static GenericRecord fold(GenericRecord tally, GenericRecord call, Schema keptSchema) {
        boolean ok = (Boolean) call.get("ok");
        Utf8 id = (Utf8) call.get("id");
        CRC32 crc = new CRC32();
        crc.update(id.getBytes(), 0, id.getByteLength());
        tally.put("count", (Long) tally.get("count") + 1);
        tally.put("failures", (Long) tally.get("failures") + (ok ? 0 : 1));
        tally.put("chain", ((Long) tally.get("chain") * 31 + crc.getValue()) & 0xFFFFFFFFL);

        String text = (call.get("error") == null ? call.get("arguments") : call.get("error")).toString();
        GenericRecord kept = new GenericData.Record(keptSchema);
        for (String field : List.of("id", "time", "tool", "ok")) kept.put(field, call.get(field));
        kept.put("text", text.substring(0, Math.min(120, text.length())));
        List<GenericRecord> recent = (List<GenericRecord>) tally.get("recent");
        recent.add(kept);
        if (recent.size() > KEPT) recent.remove(0);
        return tally;
    }

    public static void main(String[] arguments) throws IOException {
        String brokers = arguments[0], namespace = arguments[1], directory = arguments[2];
        Schema callSchema = new Schema.Parser().parse(new File(directory, "Call.avsc"));
        Schema tallySchema = new Schema.Parser().parse(new File(directory, "Tally.avsc"));
        Schema keptSchema = tallySchema.getField("recent").schema().getElementType();

        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(namespace + ".events", Consumed.with(Serdes.ByteArray(), new Avro(callSchema)))
            .groupByKey()
            .aggregate(
                () -> empty(tallySchema),
                (subject, call, tally) -> fold(tally, call, keptSchema),
                Materialized.<byte[], GenericRecord, KeyValueStore<Bytes, byte[]>>as("state")
                    .withKeySerde(Serdes.ByteArray())
                    .withValueSerde(new Avro(tallySchema)));

        Properties settings = new Properties();
        settings.put("application.id", namespace);
        settings.put("bootstrap.servers", brokers);
        settings.put("state.dir", directory + "/state");
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 1000);
        settings.put("statestore.cache.max.bytes", 256 << 20);
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.batch.size", 256 << 10);
        new KafkaStreams(builder.build(), settings).start();
    }
}
