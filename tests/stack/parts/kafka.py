import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic

from tests.stack.parts import provision
from tests.stack.parts.certificate import Certificate
from tests.stack.parts.server import HOST, Server, free_port

TOPICS = ("otlp_spans", "otlp_logs")
MAX_MESSAGE_BYTES = 32 * 2**20  # as in docker-compose.yml


class Kafka(Server):
    """One KRaft node at `address`, with no topics until `create_topics`.

    With `sasl` it also listens at `sasl_address`, for PLAIN or SCRAM-SHA-512 over TLS with `username`, `password`
    and `certificate`.
    """

    username = "cleanstretch"
    password = "stack-test-password"

    def __init__(self, folder, sasl=False):
        super().__init__(folder)
        self.address = f"{HOST}:{free_port()}"
        controller = f"{HOST}:{free_port()}"
        listeners = f"PLAINTEXT://{self.address}"
        if sasl:
            self.sasl_address = f"{HOST}:{free_port()}"
            self.certificate = Certificate(self.folder)
            listeners += f",SASL_SSL://{self.sasl_address}"
        settings = {
            "node.id": 1,
            "process.roles": "broker,controller",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
        } | (self._sasl_settings() if sasl else {})
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

        java = [provision.program("java"), "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", provision.kafka() / "*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "Y2xlYW5zdHJldGNoLXRlcw", "-c", properties]
        if sasl:
            storage += ["--add-scram", f"SCRAM-SHA-512=[name={self.username},password={self.password}]"]
        subprocess.run([*java, *storage], cwd=self.folder, check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", properties]
        self._starts = 0

    def start(self):
        self._starts += 1
        return super().start()

    def ready(self):
        return self.log.count("Kafka Server started") >= self._starts

    def create_topics(self, names=TOPICS, partitions=4, settings=None):
        topics = [NewTopic(name, partitions, 1, None, settings) for name in names]
        self._administer(lambda admin: admin.create_topics(topics))

    def add_partitions(self, names, total):
        self._administer(lambda admin: admin.create_partitions(dict.fromkeys(names, NewPartitions(total))))

    def messages(self, topic):
        """Every record now in the topic, each with its `key`, `value` and `partition`."""

        async def read():
            async with AIOKafkaConsumer(
                topic, bootstrap_servers=self.address, auto_offset_reset="earliest"
            ) as consumer:
                partitions = [TopicPartition(topic, index) for index in consumer.partitions_for_topic(topic)]
                total = sum((await consumer.end_offsets(partitions)).values())
                return [await consumer.getone() for _ in range(total)]

        return _run(read())

    def write(self, topic, values, partition=0):
        async def produce():
            async with AIOKafkaProducer(bootstrap_servers=self.address, acks="all") as producer:
                for value in values:
                    await producer.send_and_wait(topic, value, b"key", partition)

        _run(produce())

    def committed(self, group, topic, partition):
        async def ask():
            async with AIOKafkaConsumer(bootstrap_servers=self.address, group_id=group) as consumer:
                return await consumer.committed(TopicPartition(topic, partition))

        return _run(ask())

    def _administer(self, ask):
        async def session():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.address)
            await admin.start()
            try:
                return await ask(admin)
            finally:
                await admin.close()

        response = _run(session())
        assert not any(code for _, code, _ in response.topic_errors), response

    def _sasl_settings(self):
        keystore = self.folder / "keystore.pem"
        keystore.write_text(self.certificate.key_file.read_text() + self.certificate.file.read_text())
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{login} required user_{self.username}="{self.password}";'
            ),
        }


def _run(coroutine):
    """On a thread of its own, so that both plain and async tests can call it."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, 60)).result()
