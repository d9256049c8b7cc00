package hashchain

import (
	"fmt"
	"strings"
)

// Mooncake contains the settings from which one worker of vLLM's Mooncake store connector builds its object
// keys. On a single GPU only Model is required.
type Mooncake struct {
	// CachePrefix is the connector's optional cache_prefix.
	CachePrefix string
	// Model is the server's model name or path. Only the last path segment is used.
	Model string

	// TPRank is the worker's tensor-parallel rank. Ranks with the same KV head share their objects. Objects are shared
	// if KVHeads (1 under latent attention) is less than TPSize, unless DCPSize is greater than 1. TPSize, KVHeads and
	// DCPSize are optional and may be 0.
	TPRank, TPSize, KVHeads, DCPSize int
	// PCPRank, DCPRank and PPRank are the worker's ranks in prefill context, decode context and pipeline parallelism.
	PCPRank, DCPRank, PPRank int
	// Group is the KV cache group, which is 0 unless the model is hybrid.
	Group int
}

// Prefix returns the prefix of the worker's keys. A block's key is the prefix followed by [Hash.String]. If a
// group's block size is k times the hash block size, a block uses the last of its k hashes.
func (m Mooncake) Prefix() (string, error) {
	model := strings.TrimRight(m.Model, "/")
	model = model[strings.LastIndex(model, "/")+1:]
	minValue := min(m.TPRank, m.TPSize, m.KVHeads, m.DCPSize, m.PCPRank, m.DCPRank, m.PPRank, m.Group)
	switch {
	case model == "":
		return "", fmt.Errorf("the model (Model) is %.60q, but a Mooncake key requires the model's name", m.Model)
	case minValue < 0:
		return "", fmt.Errorf("a rank, size or group of the Mooncake key is %d; it cannot be negative", minValue)
	case m.TPSize > 0 && m.TPRank >= m.TPSize:
		return "", fmt.Errorf("the tensor-parallel rank is %d; it must be less than the tensor-parallel size, %d",
			m.TPRank, m.TPSize)
	case m.DCPSize > 0 && m.DCPRank >= m.DCPSize:
		return "", fmt.Errorf("the decode context-parallel rank is %d; it must be less than "+
			"the decode context-parallel size, %d", m.DCPRank, m.DCPSize)
	case m.KVHeads > 0 && m.TPSize == 0:
		return "", fmt.Errorf("the KV head count (KVHeads) is %d, but the tensor-parallel size (TPSize) is unset; "+
			"specify both", m.KVHeads)
	}
	rank := m.TPRank
	if m.KVHeads > 0 && m.KVHeads < m.TPSize && m.DCPSize <= 1 && m.DCPRank == 0 {
		rank /= m.TPSize / m.KVHeads
	}
	if m.CachePrefix != "" {
		model = m.CachePrefix + "@" + model
	}
	return fmt.Sprintf("%s@tp_rank:%d@pcp%d@dcp%d@pp_rank:%d@group:%d@", model, rank, m.PCPRank, m.DCPRank, m.PPRank,
		m.Group), nil
}
