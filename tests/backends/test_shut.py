import asyncio

from aiokafka import AIOKafkaProducer, TopicPartition, errors

from ctm_stream.backends.kafka.client import shut


async def test_a_producer_with_a_batch_to_retry_is_shut_without_a_traceback():
    logged = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: logged.append(context))
    producer, place = AIOKafkaProducer(), TopicPartition("topic", 0)  # It is never started.
    batch, queue = producer.create_batch(), producer._message_accumulator
    batch.append(timestamp=0, key=b"key", value=b"value")
    delivery = await queue.add_batch(batch, place, 10)
    queue.reenqueue(queue._pop_batch(place))
    await shut(producer)
    (outcome,) = await asyncio.gather(delivery, return_exceptions=True)
    assert (type(outcome), logged) == (errors.KafkaConnectionError, [])
