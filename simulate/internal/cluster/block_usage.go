package cluster

// BlockUsage is the sum of NumSamples samples of a replica's GPU blocks.
type BlockUsage struct {
	NumSamples int
	// OccupiedBlocks counts the blocks that are cached or referenced. DuplicatedBlocks counts the cached blocks that
	// another replica of the replica pool also has.
	OccupiedBlocks, DuplicatedBlocks int64
}

// SampleBlockUsage adds a sample to the BlockUsage of every serving replica.
func (c *Cluster) SampleBlockUsage() {
	for _, replicaPool := range c.ReplicaPools {
		var replicaPoolBlocks blockMultiset
		var servingReplicas []*Replica
		for _, replica := range replicaPool.Replicas {
			if replica.isServing {
				servingReplicas = append(servingReplicas, replica)
				replica.BlockUsage.NumSamples++
				replica.BlockUsage.OccupiedBlocks += int64(replica.routerView.NumOccupiedBlocks())
				for span := range replica.BlockPool.CachedBlocks().All {
					replicaPoolBlocks.addCopies(span, 1)
				}
			}
		}
		for _, replica := range servingReplicas {
			for span := range replica.BlockPool.CachedBlocks().All {
				replica.BlockUsage.DuplicatedBlocks += int64(replicaPoolBlocks.countBlocks(span, 2))
			}
		}
	}
}
