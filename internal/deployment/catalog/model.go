// Package catalog describes the built-in models and GPUs, and reads user-defined models and GPUs from files.
package catalog

import "fmt"

// A Model is the architecture of a transformer. Its JSON encoding is a config.json that ReadModel parses. Some fields
// are specific to kvlens, and replace fields that differ between Hugging Face model families.
type Model struct {
	Name             string `json:"name"`
	NumLayers        int    `json:"num_hidden_layers"`
	HiddenSize       int    `json:"hidden_size"`
	NumHeads         int    `json:"num_attention_heads"`
	NumKVHeads       int    `json:"num_key_value_heads,omitempty"`
	HeadSize         int    `json:"head_dim,omitempty"`
	IntermediateSize int    `json:"intermediate_size,omitempty"`
	VocabSize        int    `json:"vocab_size"`
	// ContextTokens is the maximum token count of a request, or 0 if it is unknown.
	ContextTokens     int  `json:"max_position_embeddings,omitempty"`
	HasTiedEmbeddings bool `json:"tie_word_embeddings,omitempty"`
	// HasUngatedMLP reports that an MLP has two matrices instead of three.
	HasUngatedMLP bool `json:"ungated_mlp,omitempty"`
	// LayersWithoutMLP is the number of layers that have neither an MLP nor experts.
	LayersWithoutMLP int `json:"num_layers_without_mlp,omitempty"`

	MoEConfig
	MLAConfig

	// NumWindowLayers is the number of layers that attend only to the last SlidingWindowTokens tokens.
	SlidingWindowTokens int `json:"sliding_window,omitempty"`
	NumWindowLayers     int `json:"num_sliding_layers,omitempty"`
	// NumStateLayers is the number of layers without KV, such as Mamba and linear attention layers.
	NumStateLayers int `json:"num_layers_without_kv,omitempty"`
	// StateWidth is the total width of the matrices of the state layers, or 0 if each state layer has as many weights
	// as an attention layer.
	StateWidth int `json:"state_layers_width,omitempty"`
	// SparseTopK is the maximum number of keys that sparse attention selects for a query.
	SparseTopK int `json:"index_topk,omitempty"`
	// IsDraftModel reports that the model only proposes tokens for speculative decoding.
	IsDraftModel bool `json:"speculative_draft,omitempty"`

	Quantization Quantization `json:"quantization,omitempty"`
	// QuantizesExpertsOnly reports that the weights outside the experts have 16 bits.
	QuantizesExpertsOnly bool `json:"quantize_experts_only,omitempty"`
	// HasFP8KV reports that the checkpoint specifies an 8-bit KV cache.
	HasFP8KV bool `json:"fp8_kv_cache,omitempty"`
}

// A MoEConfig has the sizes of a mixture of experts. It is zero for a dense model.
type MoEConfig struct {
	NumExperts       int `json:"num_experts,omitempty"`
	NumActiveExperts int `json:"num_experts_per_tok,omitempty"`
	ExpertSize       int `json:"moe_intermediate_size,omitempty"`
	SharedExpertSize int `json:"shared_expert_intermediate_size,omitempty"`
	NumDenseLayers   int `json:"first_k_dense_replace,omitempty"`
}

// An MLAConfig has the sizes of multi-head latent attention. It is zero for other models.
type MLAConfig struct {
	KVRank    int `json:"kv_lora_rank,omitempty"`
	QueryRank int `json:"q_lora_rank,omitempty"`
	NopeSize  int `json:"qk_nope_head_dim,omitempty"`
	RopeSize  int `json:"qk_rope_head_dim,omitempty"`
	ValueSize int `json:"v_head_dim,omitempty"`
}

// multiply returns the product of factors as a float64, which cannot overflow. The explicit conversion prevents a
// fused multiply-add.
func multiply(factors ...int) float64 {
	product := 1.0
	for _, factor := range factors {
		product = float64(product * float64(factor))
	}
	return product
}

// ExpertLayers returns the number of layers that route tokens to experts.
func (m *Model) ExpertLayers() int {
	if m.NumExperts == 0 {
		return 0
	}
	return m.NumLayers - m.LayersWithoutMLP - m.NumDenseLayers
}

// countDenseMLPLayers returns the number of layers with a dense MLP.
func (m *Model) countDenseMLPLayers() int { return m.NumLayers - m.LayersWithoutMLP - m.ExpertLayers() }

// countMLPMatrices returns the number of weight matrices in one MLP.
func (m *Model) countMLPMatrices() int {
	if m.HasUngatedMLP {
		return 2
	}
	return 3
}

// NonExpertWeights returns the number of weights outside the routed experts and the embeddings.
func (m *Model) NonExpertWeights() float64 {
	layerCount, hiddenSize, expertLayerCount := m.NumLayers, m.HiddenSize, m.ExpertLayers()
	if m.StateWidth > 0 {
		layerCount -= m.NumStateLayers
	}
	nonAttentionWeights := multiply(m.countDenseMLPLayers(), m.countMLPMatrices(), hiddenSize, m.IntermediateSize) +
		multiply(expertLayerCount, hiddenSize, m.countMLPMatrices()*m.SharedExpertSize+m.NumExperts) +
		multiply(hiddenSize, m.StateWidth)
	if m.KVRank == 0 {
		return nonAttentionWeights + multiply(layerCount, 2, hiddenSize, m.HeadSize, m.NumHeads+m.NumKVHeads)
	}
	queryWeights := multiply(layerCount, hiddenSize, m.NumHeads, m.NopeSize+m.RopeSize)
	if m.QueryRank > 0 {
		queryWeights = multiply(layerCount, hiddenSize, m.QueryRank) +
			multiply(layerCount, m.QueryRank, m.NumHeads, m.NopeSize+m.RopeSize)
	}
	return nonAttentionWeights + queryWeights + multiply(layerCount, hiddenSize, m.KVRank+m.RopeSize) +
		multiply(layerCount, m.KVRank, m.NumHeads, m.NopeSize+m.ValueSize) +
		multiply(layerCount, m.NumHeads, m.ValueSize, hiddenSize)
}

// CountExpertWeights returns the number of weights of expertCount routed experts in each layer, summed over all layers.
func (m *Model) CountExpertWeights(expertCount int) float64 {
	return multiply(m.ExpertLayers(), expertCount, m.countMLPMatrices(), m.HiddenSize, m.ExpertSize)
}

// HeadWeights returns the number of weights of the output head.
func (m *Model) HeadWeights() float64 { return multiply(m.HiddenSize, m.VocabSize) }

// EmbeddingWeights returns the number of weights of the output head and the input embeddings.
func (m *Model) EmbeddingWeights() float64 {
	if m.HasTiedEmbeddings {
		return m.HeadWeights()
	}
	return multiply(2, m.HiddenSize, m.VocabSize)
}

// TotalWeights returns the total number of weights.
func (m *Model) TotalWeights() float64 {
	return m.NonExpertWeights() + m.CountExpertWeights(m.NumExperts) + m.EmbeddingWeights()
}

// ActiveWeights returns the number of weights that one token is multiplied by.
func (m *Model) ActiveWeights() float64 {
	return m.NonExpertWeights() + m.CountExpertWeights(m.NumActiveExperts) + m.HeadWeights()
}

// CountActivations returns the number of feed-forward activations of one token, summed over all layers.
func (m *Model) CountActivations() float64 {
	expertLayerCount := m.ExpertLayers()
	return multiply(m.countDenseMLPLayers(), m.IntermediateSize) +
		multiply(expertLayerCount, m.ExpertSize, m.NumActiveExperts) + multiply(expertLayerCount, m.SharedExpertSize)
}

// FullAttentionLayers returns the number of layers that attend to every token.
func (m *Model) FullAttentionLayers() int { return m.NumLayers - m.NumWindowLayers - m.NumStateLayers }

// CountKVValues returns the number of KV cache values of one token in one layer, on one of gpuCount GPUs.
func (m *Model) CountKVValues(gpuCount int) float64 {
	if m.KVRank > 0 {
		return multiply(m.KVRank + m.RopeSize) // the latent is replicated on every GPU
	}
	return multiply(2, m.HeadSize, max(1, m.NumKVHeads/gpuCount))
}

// PairFLOPs returns the FLOPs of one query-key pair in one layer, for a prefill and for a decode.
func (m *Model) PairFLOPs() (prefillFLOPs, decodeFLOPs float64) {
	if m.KVRank > 0 {
		return multiply(2, m.NumHeads, m.NopeSize+m.RopeSize+m.ValueSize),
			multiply(2, m.NumHeads, 2*m.KVRank+m.RopeSize)
	}
	return multiply(4, m.NumHeads, m.HeadSize), multiply(4, m.NumHeads, m.HeadSize)
}

// SupportsTensorParallelSize reports whether vLLM can partition the attention heads across gpuCount GPUs.
func (m *Model) SupportsTensorParallelSize(gpuCount int) bool {
	return m.NumHeads%gpuCount == 0 && (m.KVRank > 0 || m.NumKVHeads%gpuCount == 0 || gpuCount%m.NumKVHeads == 0)
}

// A warning is any type with the fields of trace.Warning. This package cannot import trace, because the scheduler would
// then depend on the trace readers.
type warning interface {
	~struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
}

// ListWarnings returns a warning for each feature of m that a replay does not model.
func ListWarnings[W warning](m *Model) (warnings []W) {
	addWarning := func(format string, args ...any) {
		message := m.Name + " " + fmt.Sprintf(format, args...)
		warnings = append(warnings, W{Code: "model_not_modelled", Message: message})
	}
	const kvGroupLimitation = "but kvlens models a single KV cache group with full attention, " +
		"so memory use and hit rates may be very inaccurate"
	if m.NumWindowLayers > 0 {
		addWarning("has a sliding window of %d tokens in %d of its %d layers, %s",
			m.SlidingWindowTokens, m.NumWindowLayers, m.NumLayers, kvGroupLimitation)
	}
	if m.NumStateLayers > 0 {
		addWarning("is a hybrid model with no KV in %d of its %d layers, %s; step times may also be inaccurate",
			m.NumStateLayers, m.NumLayers, kvGroupLimitation)
	}
	if m.SparseTopK > 0 {
		addWarning("has sparse attention, which kvlens models as full attention, " +
			"so the step times of long prompts are overestimated")
	}
	if m.IsDraftModel {
		addWarning("is a draft model for speculative decoding, which is not modelled; specify the target model instead")
	}
	return warnings
}

// Architecture returns a copy of m without its name, context length and KV cache type.
func (m Model) Architecture() Model {
	m.Name, m.ContextTokens, m.HasFP8KV = "", 0, false
	return m
}
