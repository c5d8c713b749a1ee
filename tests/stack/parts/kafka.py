import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete

from tests.stack.parts import provision
from tests.stack.parts.certificate import Certificate
from tests.stack.parts.server import HOST, Server, free_port, wait_until

TOPICS = ("otlp_spans", "otlp_logs")
MAX_MESSAGE_BYTES = 32 * 2**20  # as in docker-compose.yml


class KafkaClient:
    """What a test does to the brokers at `address`."""

    replicas = 1

    def create_topics(self, names=TOPICS, partitions=4, settings=None):
        topics = [NewTopic(name, partitions, self.replicas, None, settings) for name in names]
        self._change(lambda admin: admin.create_topics(topics))
        wait_until(lambda: all(self.partitions(name) for name in names), "the topics to be known")

    def create_again(self, topic):
        partitions = len(self.partitions(topic))
        self._administer(lambda admin: admin.delete_topics([topic]))
        wait_until(lambda: not self.partitions(topic), "the topic to be gone")
        self.create_topics([topic], partitions)

    def partitions(self, topic):
        """Each with its `leader`, and its in-sync replicas as `isr`."""
        topics = self._administer(lambda admin: admin.describe_topics())
        return [partition for each in topics if each["topic"] == topic for partition in each["partitions"]]

    def expire(self, topic):
        """Moves each partition's beginning to its end, as retention does."""
        ends = {
            TopicPartition(topic, each["partition"]): RecordsToDelete(-1) for each in self.partitions(topic)
        }
        self._administer(lambda admin: admin.delete_records(ends))

    def add_partitions(self, names, total):
        self._change(lambda admin: admin.create_partitions(dict.fromkeys(names, NewPartitions(total))))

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

        return _run(session())

    def _change(self, ask):
        response = self._administer(ask)
        assert not any(code for _, code, _ in response.topic_errors), response


class Kafka(Server, KafkaClient):
    """One KRaft node at `address`, with no topics until `create_topics`.

    With `sasl` it also listens at `sasl_address`, for PLAIN or SCRAM-SHA-512 over TLS with `username`, `password`
    and `certificate`.
    """

    username = "cleanstretch"
    password = "stack-test-password"

    def __init__(self, folder, sasl=False, node=1, controllers=None):
        """Given the addresses of all their `controllers`, it is one node of several."""
        super().__init__(folder)
        self.address = f"{HOST}:{free_port()}"
        controllers = controllers or [f"{HOST}:{free_port()}"]
        controller = controllers[node - 1]
        listeners = f"PLAINTEXT://{self.address}"
        if sasl:
            self.sasl_address = f"{HOST}:{free_port()}"
            self.certificate = Certificate(self.folder)
            listeners += f",SASL_SSL://{self.sasl_address}"
        settings = {
            "node.id": node,
            "process.roles": "broker,controller",
            "controller.quorum.voters": ",".join(f"{at}@{each}" for at, each in enumerate(controllers, 1)),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": len(controllers),
            "min.insync.replicas": len(controllers) // 2 + 1,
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

    def launch(self):
        self._starts += 1
        return super().launch()

    def ready(self):
        return self.log.count("Kafka Server started") >= self._starts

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


class Brokers(ExitStack, KafkaClient):
    """Three nodes, by id. A message is acknowledged once two have it."""

    replicas = 3

    def __init__(self, folder):
        super().__init__()
        controllers = [f"{HOST}:{free_port()}" for _ in range(self.replicas)]
        with ThreadPoolExecutor() as pool:
            made = pool.map(lambda node: Kafka(folder / str(node), False, node, controllers), (1, 2, 3))
        self.nodes = dict(enumerate(made, 1))
        self.address = ",".join(node.address for node in self.nodes.values())
        for node in self.nodes.values():
            self.callback(node.kill)

    def start(self):
        """Those that are not running."""
        down = [node for node in self.nodes.values() if not node.process or node.process.poll() is not None]
        for node in [node.launch() for node in down]:
            node.await_ready()


def _run(coroutine):
    """On a thread of its own, so that both plain and async tests can call it."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, 60)).result()
