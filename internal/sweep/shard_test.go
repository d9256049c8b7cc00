package sweep

import "testing"

// FuzzShard checks that a valid shard survives a round trip through String, and contains one of every N points.
func FuzzShard(f *testing.F) {
	for _, seed := range []string{"2/8", " 1 / 1", "0/0", "4096/4096", "1/99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var shard, reparsedShard Shard
		if err := shard.Set(text); err != nil {
			return
		}
		if err := reparsedShard.Set(shard.String()); err != nil || reparsedShard != shard {
			t.Fatalf("got %+v and error %v after a round trip, expected %+v", reparsedShard, err, shard)
		}
		if !shard.ContainsPoint(shard.Index-1+shard.Count) || shard.Count > 1 && shard.ContainsPoint(shard.Index) {
			t.Fatalf("shard %+v contains the wrong points, expected one of every %d", shard, shard.Count)
		}
	})
}
