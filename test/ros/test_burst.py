from std_msgs.msg import String

from roadseg_ros.nodes.support.follower import Follower


def test_an_endless_stream_loses_nothing_and_leaves_the_executor_its_turns(rig):
    publisher, heard, ticks = rig.node.create_publisher(String, "stream", 1), [], []

    def answer(message, _):  # So the next message is always waiting.
        heard.append(int(message.data))
        publisher.publish(String(data=str(len(heard))))

    follower = Follower(rig.node, answer)
    follower.burst = 0.2
    follower.follow(publisher.topic_name, String)
    rig.wait_for(publisher.get_subscription_count, "the subscription")
    rig.node.create_timer(1e-4, lambda: ticks.append(len(heard)))
    publisher.publish(String(data="0"))
    # An executor that took each message itself would run the timer between any two.
    rig.wait_for(lambda: len(heard) > 10 * len(set(ticks)) > 30, "turns between bursts")
    assert heard == list(range(len(heard)))
