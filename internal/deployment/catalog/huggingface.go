package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// maxComponentCount bounds a count of layers, heads or experts, and maxDimension bounds a tensor dimension.
const maxComponentCount, maxDimension = limits.MaxModelComponents, limits.MaxModelDimension

const missingFieldHint = "pass the model's complete config.json, " +
	"and add the field if that file omits it or uses another name"

// readRequiredInt returns the integer, from 1 to maxValue, in the field with one of names. If the field is missing,
// the error uses the first name.
func readRequiredInt(fields *document.Fields, maxValue int, names ...string) int {
	if !fields.Has(names...) {
		fields.Require(missingFieldHint, names[0])
	}
	return fields.ReadInt(1, maxValue, names...)
}

// ReadModel reads a Hugging Face config.json.
func ReadModel(rootFields *document.Fields) Model {
	fields := rootFields
	for _, name := range []string{"text_config", "llm_config", "language_config", "transformer_layer_config"} {
		if rootFields.Has(name) {
			fields = rootFields.ReadObject(name)
			break
		}
	}
	addModelTypeDefaults(fields)
	model := Model{
		Name:          cmp.Or(SanitizeName(rootFields.ReadString("name", "model_type")), "custom-model"),
		NumLayers:     readRequiredInt(fields, maxComponentCount, "num_hidden_layers", "n_layer", "num_layers"),
		HiddenSize:    readRequiredInt(fields, maxDimension, "hidden_size", "n_embd", "n_embed"),
		NumHeads:      readRequiredInt(fields, maxComponentCount, "num_attention_heads", "n_head"),
		VocabSize:     readRequiredInt(fields, maxDimension, "vocab_size", "padded_vocab_size"),
		ContextTokens: readContextTokens(fields),
		HasTiedEmbeddings: fields.ReadBool("tie_word_embeddings") ||
			rootFields.ReadBool("tie_word_embeddings"),
		SparseTopK:    fields.ReadInt(0, limits.MaxSettingValue, "index_topk"),
		IsDraftModel:  isDraftModel(rootFields),
		HasUngatedMLP: fields.ReadBool("ungated_mlp"),
	}
	if fields.Err() != nil {
		return model
	}
	model.readAttention(fields)
	model.readFeedForward(fields)
	model.readLayerTypes(fields)
	if !rootFields.Has("quantization_config", "quantization") {
		rootFields = fields
	}
	model.readQuantization(rootFields)
	return model
}

// readContextTokens returns the context length. Like vLLM, it multiplies the length by the factor of some types of
// RoPE scaling.
func readContextTokens(fields *document.Fields) int {
	contextTokens := fields.ReadInt(1, limits.MaxSettingValue, "max_position_embeddings", "n_positions", "seq_length")
	ropeFields := fields.ReadObject("rope_scaling")
	if !fields.Has("rope_scaling") {
		ropeFields = fields.ReadObject("rope_parameters")
	}
	switch ropeFields.ReadString("rope_type", "type") {
	case "yarn":
		contextTokens = cmp.Or(ropeFields.ReadInt(1, limits.MaxSettingValue, "original_max_position_embeddings"),
			contextTokens)
	case "linear", "dynamic":
		if strings.HasPrefix(fields.ReadString("model_type"), "gemma3") { // its contextTokens is already scaled
			return contextTokens
		}
	default:
		return contextTokens
	}
	return int(min(float64(contextTokens)*cmp.Or(ropeFields.ReadFloat(1, 1e6, "factor"), 1), limits.MaxSettingValue))
}

func isDraftModel(fields *document.Fields) bool {
	return fields.ReadBool("speculative_draft") || fields.Has("speculators_config") ||
		slices.ContainsFunc(fields.ReadList("architectures"), func(architecture *document.Node) bool {
			return strings.Contains(architecture.Text, "Eagle") || strings.Contains(architecture.Text, "Medusa")
		})
}

func (m *Model) readAttention(fields *document.Fields) {
	if fields.Has("kv_lora_rank") {
		fields.Require(missingFieldHint, "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
		m.MLAConfig = MLAConfig{
			KVRank:    fields.ReadInt(1, maxDimension, "kv_lora_rank"),
			QueryRank: fields.ReadInt(0, maxDimension, "q_lora_rank"),
			NopeSize:  fields.ReadInt(0, maxDimension, "qk_nope_head_dim"),
			RopeSize:  fields.ReadInt(0, maxDimension, "qk_rope_head_dim"),
			ValueSize: fields.ReadInt(1, maxDimension, "v_head_dim"),
		}
		return
	}
	m.NumKVHeads = m.readKVHeadCount(fields)
	m.HeadSize = fields.ReadInt(1, maxDimension, "head_dim", "attention_head_dim", "kv_channels")
	if m.HeadSize == 0 {
		m.HeadSize = m.HiddenSize / m.NumHeads
		if m.HiddenSize%m.NumHeads != 0 {
			fields.Require("it cannot be derived, because hidden_size is not a multiple of num_attention_heads",
				"head_dim")
		}
	}
}

func (m *Model) readFeedForward(fields *document.Fields) {
	pattern := readLayerPattern(fields)
	if pattern != "" {
		m.applyLayerPattern(fields, pattern)
	} else {
		m.LayersWithoutMLP = fields.ReadInt(0, m.NumLayers, "num_layers_without_mlp")
		m.StateWidth = fields.ReadInt(0, maxDimension, "state_layers_width")
	}
	expertCount := fields.ReadInt(0, maxComponentCount, "num_experts", "n_routed_experts", "num_local_experts",
		"moe_num_experts")
	if expertCount > 1 {
		m.readMoEConfig(fields, expertCount, strings.Count(pattern, "-"))
	}
	if m.countDenseMLPLayers() == 0 {
		return
	}
	m.IntermediateSize = fields.ReadInt(1, maxDimension, "intermediate_size_mlp", "intermediate_size", "ffn_dim",
		"ffn_hidden_size", "n_inner")
	if m.IntermediateSize == 0 {
		m.IntermediateSize = min(fields.ReadInt(1, 64, "mlp_ratio")*m.HiddenSize, maxDimension)
	}
	if m.IntermediateSize == 0 {
		fields.Require(missingFieldHint, "intermediate_size")
	}
}

func (m *Model) readMoEConfig(fields *document.Fields, expertCount, denseLayerCount int) {
	m.NumExperts = expertCount
	m.NumActiveExperts = readRequiredInt(fields, expertCount, "num_experts_per_tok", "experts_per_token",
		"num_experts_per_token", "moe_k")
	m.ExpertSize = readRequiredInt(fields, maxDimension, "moe_intermediate_size", "intermediate_size")
	sharedExpertCount := fields.ReadInt(0, maxComponentCount, "n_shared_experts", "num_shared_experts")
	if sharedExpertCount > maxDimension/max(m.ExpertSize, 1) {
		fields.Reject("n_shared_experts", "the total size of %d shared experts of size %d exceeds the limit of %d",
			sharedExpertCount, m.ExpertSize, maxDimension)
	}
	m.SharedExpertSize = cmp.Or(fields.ReadInt(0, maxDimension, "shared_expert_intermediate_size",
		"shared_intermediate_size", "moe_shared_expert_intermediate_size"), sharedExpertCount*m.ExpertSize)
	// Experts that operate on a smaller latent projection have the weight count of proportionally smaller experts.
	if latentSize := fields.ReadInt(1, m.HiddenSize, "moe_latent_size"); latentSize > 0 {
		m.ExpertSize = int(max(int64(m.ExpertSize)*int64(latentSize)/int64(m.HiddenSize), 1))
	}

	// The cost model uses only the number of dense layers, so their indices are discarded.
	expertLayerCount := m.NumLayers - m.LayersWithoutMLP - denseLayerCount -
		fields.ReadInt(0, m.NumLayers, "first_k_dense_replace") - len(fields.ReadList("mlp_only_layers"))
	expertLayerCount /= cmp.Or(fields.ReadInt(0, maxComponentCount, "decoder_sparse_step", "interleave_moe_layer_step",
		"expert_layer_period"), 1)
	m.NumDenseLayers = m.NumLayers - m.LayersWithoutMLP - expertLayerCount
	if expertLayerCount <= 0 {
		m.MoEConfig = MoEConfig{}
	}
}

// readLayerTypes sets the sliding window size, and the numbers of sliding window layers and of layers without KV.
func (m *Model) readLayerTypes(fields *document.Fields) {
	if !fields.Has("use_sliding_window") || fields.ReadBool("use_sliding_window") {
		m.SlidingWindowTokens = fields.ReadInt(0, limits.MaxSettingValue, "sliding_window", "attention_chunk_size")
	}
	layerTypes := fields.ReadList("layer_types")
	if len(layerTypes) == 0 {
		layerTypes = fields.ReadList("layers_block_type")
	}
	for _, layerType := range layerTypes {
		switch layerType.Text {
		case "full_attention", "attention", "hybrid":
		case "sliding_attention", "chunked_attention":
			m.NumWindowLayers++
		default:
			m.NumStateLayers++
		}
	}
	if len(layerTypes) == 0 {
		m.NumWindowLayers, m.NumStateLayers = m.countWindowLayers(fields), m.NumLayers-m.countAttentionLayers(fields)
	} else if len(layerTypes) != m.NumLayers {
		fields.Reject("layer_types", "the list has %d entries, but num_hidden_layers is %d",
			len(layerTypes), m.NumLayers)
	}
	if m.NumStateLayers >= m.NumLayers {
		fields.Reject("num_hidden_layers", "no layer has attention, so the model has no KV cache to replay")
	}
	m.NumWindowLayers = min(m.NumWindowLayers, m.NumLayers-m.NumStateLayers)
	// A window that covers the maximum context is equivalent to full attention.
	if m.SlidingWindowTokens == 0 || m.NumWindowLayers == 0 ||
		m.ContextTokens > 0 && m.SlidingWindowTokens >= m.ContextTokens {
		m.SlidingWindowTokens, m.NumWindowLayers = 0, 0
	}
}

// countWindowLayers returns the number of sliding window layers of a model that has no list of layer types.
func (m *Model) countWindowLayers(fields *document.Fields) int {
	// One layer in each period has full attention. The pattern is the period, or a string such as LLLG.
	pattern := fields.Lookup("sliding_window_pattern").Text
	period := len(pattern)
	if !strings.Contains(pattern, "G") {
		period = fields.ReadInt(1, maxComponentCount, "sliding_window_pattern")
	}
	switch {
	case fields.Has("num_sliding_layers"):
		return fields.ReadInt(0, m.NumLayers, "num_sliding_layers")
	case period > 0:
		return m.NumLayers - m.NumLayers/period
	}
	return max(m.NumLayers-fields.ReadInt(0, maxComponentCount, "max_window_layers"), 0)
}

// countAttentionLayers returns the number of attention layers, which hybrid models store in different fields.
func (m *Model) countAttentionLayers(fields *document.Fields) int {
	switch {
	case fields.Has("hybrid_override_pattern"):
		return strings.Count(fields.ReadString("hybrid_override_pattern"), "*")
	case fields.Has("attn_layer_indices"):
		return min(len(fields.ReadList("attn_layer_indices")), m.NumLayers)
	case fields.Has("linear_attn_config"):
		return min(len(fields.ReadObject("linear_attn_config").ReadList("full_attn_layers")), m.NumLayers)
	}
	linearLayerCount := 0
	for _, layerType := range fields.ReadList("attn_type_list") {
		if layerType.Text == "0" {
			linearLayerCount++
		}
	}
	period := cmp.Or(fields.ReadInt(1, maxComponentCount, "full_attention_interval", "attn_layer_period"), 1)
	return m.NumLayers/period - linearLayerCount - fields.ReadInt(0, m.NumLayers, "num_layers_without_kv")
}
