import java.util.Map;
import org.apache.kafka.common.errors.InvalidRequestException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topic settings as hosted services do. The start of a topic's name chooses the rule. */
public class HostedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    private static final Map<String, Long> MINIMUMS =
            Map.of("segment.ms", 14_400_000L, "retention.ms", 86_400_000L);
    private static final String FIXED = "segment.*|min.insync.replicas|max.compaction.lag.ms|delete.retention.ms";

    private static void check(String topic, Map<String, String> settings) {
        settings.forEach((name, value) -> {
            if (topic.startsWith("minimums") && MINIMUMS.containsKey(name)
                    && Long.parseLong(value) < MINIMUMS.get(name)) {
                throw new PolicyViolationException(name + " is lower than the minimum");
            }
            if (topic.startsWith("fixed") && name.matches(FIXED)) {
                throw new InvalidRequestException("the request is invalid");
            }
            if (topic.startsWith("uncompacted") && value.equals("compact")) {
                throw new PolicyViolationException("this tier has no compaction");
            }
        });
    }

    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.resource().name(), request.configs());
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
