package explain

import "github.com/kvlens/kvlens/report"

// A MissCategory is a category of cache misses. Its value is the name of the category's JSON field.
type MissCategory string

// The categories of cache misses.
const (
	MissNew            MissCategory = "new_tokens"
	MissRewritten      MissCategory = "rewritten_tokens"
	MissOtherReplica   MissCategory = "other_replica_tokens"
	MissEvicted        MissCategory = "evicted_tokens"
	MissNotYetComputed MissCategory = "not_yet_computed_tokens"
	MissLastBlock      MissCategory = "last_block_tokens"
	MissUnexplained    MissCategory = "unexplained_tokens"
)

// A MissCount is the token count of one category of cache misses.
type MissCount struct {
	Category MissCategory
	Tokens   int64
}

// ListMissCounts returns the token count of each category in misses, in the order of the waterfall from prompt tokens
// to hit tokens.
func ListMissCounts(misses *report.Losses) []MissCount {
	return []MissCount{
		{MissNew, misses.NewTokens},
		{MissRewritten, misses.RewrittenTokens},
		{MissOtherReplica, misses.OtherReplicaTokens},
		{MissEvicted, misses.EvictedTokens},
		{MissNotYetComputed, misses.NotYetComputedTokens},
		{MissLastBlock, misses.LastBlockTokens},
	}
}
