//resgen:optional

package natslimits

import "strconv"

// PartitionStream names the stream that holds the partitions of an ordered consumer.
func PartitionStream(queue, durable string) string {
	return derivedName("partitions." + queue + " " + durable)
}

// PartitionDurable names the JetStream durable consumer that reads a partition. Partitions are numbered from zero.
func PartitionDurable(partition int) string { return "partition-" + strconv.Itoa(partition) }
