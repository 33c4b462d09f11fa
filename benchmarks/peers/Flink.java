import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs one query from Kafka to Kafka, exactly once: BROKERS NAME INPUT FOLDER BACKEND FORMAT final|revised QUERY. */
public class Flink {
    public static void main(String[] args) throws Exception {
        String brokers = args[0], name = args[1], input = args[2], format = args[5];
        boolean revised = args[6].equals("revised");
        Configuration settings = Configuration.fromMap(Map.of(
            "parallelism.default", "1", "pipeline.object-reuse", "true", "state.backend.type", args[4],
            "execution.checkpointing.interval", "1s", "execution.checkpointing.incremental", "true",
            "execution.checkpointing.dir", "file://" + args[3], "taskmanager.memory.managed.size", "1g",
            "table.local-time-zone", "UTC", "rest.bind-address", "127.0.0.1", "taskmanager.bind-host", "127.0.0.1"));
        if (revised) {  // Flink's best setting for GROUP BY
            settings.setString("table.exec.mini-batch.enabled", "true");
            settings.setString("table.exec.mini-batch.allow-latency", "1s");
            settings.setString("table.exec.mini-batch.size", "100000");
        }
        TableEnvironment tables = TableEnvironment.create(settings);
        String cluster = "'properties.bootstrap.servers'='" + brokers + "'";
        // Avro has no field names, so its table must list them all.
        String columns = format.equals("avro")
            ? "`timestamp` BIGINT NOT NULL, name STRING NOT NULL, namespace STRING NOT NULL, app STRING NOT NULL,"
                + " tags ROW<cluster STRING NOT NULL> NOT NULL, kind STRING NOT NULL,"
                + " `value` ROW<type STRING NOT NULL, `value` DOUBLE NOT NULL> NOT NULL"
            : "`timestamp` BIGINT, app STRING, `value` ROW<`value` DOUBLE>";
        tables.executeSql("""
            CREATE TABLE events (%s, at_time AS TO_TIMESTAMP_LTZ(`timestamp`, 3),
              WATERMARK FOR at_time AS at_time - INTERVAL '1' SECOND)
            WITH ('connector'='kafka', %s, 'topic'='%s', 'format'='%s', 'scan.startup.mode'='earliest-offset',
              'properties.max.poll.records'='10000')""".formatted(columns, cluster, input, format));
        tables.executeSql("""
            CREATE TABLE results (app STRING, `count` BIGINT, `sum` DOUBLE, `max` DOUBLE %s)
            WITH (%s, %s, 'topic'='%s', 'sink.delivery-guarantee'='exactly-once', 'sink.transactional-id-prefix'='%s',
              'properties.transaction.timeout.ms'='600000', 'properties.batch.size'='262144', 'properties.linger.ms'='50')
            """.formatted(
                revised ? ", `min` DOUBLE, `avg` DOUBLE, PRIMARY KEY (app) NOT ENFORCED" : "",
                revised ? "'connector'='upsert-kafka', 'key.format'='raw', 'value.format'='json'"
                        : "'connector'='kafka', 'format'='json'",
                cluster, name, name));
        tables.executeSql("INSERT INTO results " + args[7]).await();
    }
}
