package costmodel

import "time"

// A TierKind is a kind of KV store outside the GPU.
type TierKind string

// These are the tier kinds.
const (
	CPU      TierKind = "cpu"
	Mooncake TierKind = "mooncake"
	LMCache  TierKind = "lmcache"
	NVMe     TierKind = "nvme"
)

// ListTierKinds returns every kind.
func ListTierKinds() []TierKind { return []TierKind{CPU, Mooncake, LMCache, NVMe} }

// AsyncLookupLatency is the duration of an asynchronous lookup in a Mooncake store.
const AsyncLookupLatency = time.Millisecond

// StoreLatency is the default fixed latency of a load from a Mooncake store.
const StoreLatency = 400 * time.Microsecond

// A Link has the bandwidth and latency of loads from a tier.
type Link struct {
	// BytesPerSecond is the bandwidth of each GPU. For an NVMe tier, all GPUs share the bandwidth.
	BytesPerSecond int64
	Latency        time.Duration
}

// DefaultLink returns the default bandwidth and latency of the tier kind tierKind.
func (s *Setup) DefaultLink(tierKind TierKind) Link {
	switch tierKind {
	case Mooncake:
		return Link{18e9, StoreLatency}
	case NVMe:
		return Link{5e9, time.Millisecond}
	default:
		return Link{int64(float64(s.GPU.HostGBps*1e9) + 0.5), 13 * time.Millisecond}
	}
}

// TierBytesPerToken returns the KV size of one token in a tier of tierKind. Mooncake stores only one copy of KV that is
// replicated on several GPUs.
func (s *Setup) TierBytesPerToken(tierKind TierKind) int64 {
	if tierKind == Mooncake {
		return s.computeKVBytes(1)
	}
	return s.TotalKVBytes()
}

// ComputeLoadRate returns the rate, in tokens per second, of a load from a tier of tierKind, in which every GPU loads
// its shard of the KV.
func (s *Setup) ComputeLoadRate(tierKind TierKind, bytesPerSecond int64) float64 {
	if tierKind == NVMe {
		return float64(bytesPerSecond) / float64(s.TotalKVBytes())
	}
	return float64(bytesPerSecond) / float64(s.KVBytesPerGPU())
}

// StoreTimePerToken returns the load time of one token from a Mooncake store with the default bandwidth.
func (s *Setup) StoreTimePerToken() time.Duration {
	return time.Duration(min(1e9/s.ComputeLoadRate(Mooncake, s.DefaultLink(Mooncake).BytesPerSecond)+0.5, 1e9))
}
