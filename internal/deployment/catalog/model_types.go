package catalog

import (
	"cmp"
	"strings"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// defaultsByModelType has, for each model_type, the fields that a config.json may omit because the model's code
// defines them.
var defaultsByModelType = map[string]string{
	"gemma":  "{tie_word_embeddings: true, head_dim: 256}",
	"gemma2": "{tie_word_embeddings: true, head_dim: 256, sliding_window_pattern: 2}",
	"gemma3_text": "{tie_word_embeddings: true, head_dim: 256, sliding_window_pattern: 6, num_attention_heads: 8, " +
		"num_key_value_heads: 4, vocab_size: 262208, max_position_embeddings: 131072}",
	"cohere":      "{tie_word_embeddings: true}",
	"cohere2":     "{tie_word_embeddings: true, sliding_window_pattern: 4}",
	"gpt_oss":     "{sliding_window_pattern: 2}",
	"llama4_text": "{n_shared_experts: 1, sliding_window_pattern: 4}",

	"bloom":       "{ungated_mlp: true, mlp_ratio: 4, tie_word_embeddings: true}",
	"gpt2":        "{ungated_mlp: true, mlp_ratio: 4, tie_word_embeddings: true}",
	"falcon":      "{ungated_mlp: true, mlp_ratio: 4, tie_word_embeddings: true, multi_query: true}",
	"gpt_bigcode": "{ungated_mlp: true, mlp_ratio: 4, tie_word_embeddings: true, multi_query: true}",
	"gptj":        "{ungated_mlp: true, mlp_ratio: 4}",
	"opt":         "{ungated_mlp: true, tie_word_embeddings: true}",
	"starcoder2":  "{ungated_mlp: true, tie_word_embeddings: true}",
	"apertus":     "{ungated_mlp: true}",
	"arcee":       "{ungated_mlp: true}",
	"gpt_neox":    "{ungated_mlp: true}",
	"nemotron":    "{ungated_mlp: true}",
	"nemotron_h":  "{ungated_mlp: true}",
	"persimmon":   "{ungated_mlp: true}",
	"phi":         "{ungated_mlp: true}",
}

// addModelTypeDefaults adds the defaults of the model_type to fields.
func addModelTypeDefaults(fields *document.Fields) {
	if text, ok := defaultsByModelType[strings.ToLower(fields.ReadString("model_type"))]; ok {
		defaults, _ := document.ParseConfig([]byte(text)) // TestModelTypeDefaultsParse checks the syntax
		fields.AddDefaults(defaults)
	}
}

// readKVHeadCount returns the number of KV heads, which model families store in different fields.
func (m *Model) readKVHeadCount(fields *document.Fields) int {
	switch {
	case fields.Has("num_key_value_heads"):
		return fields.ReadInt(1, m.NumHeads, "num_key_value_heads")
	case fields.ReadBool("new_decoder_architecture"): // Falcon
		return cmp.Or(fields.ReadInt(1, m.NumHeads, "num_kv_heads"), m.NumHeads)
	case fields.ReadBool("multi_query_attention"): // ChatGLM
		return cmp.Or(fields.ReadInt(1, m.NumHeads, "multi_query_group_num"), 1)
	case fields.ReadBool("multi_query"):
		return 1
	}
	return m.NumHeads
}

// readLayerPattern returns one character for each layer of a Nemotron-H model, in which a layer has a single
// component: Mamba (M), attention (*), experts (E) or a dense MLP (-).
func readLayerPattern(fields *document.Fields) string {
	if fields.Has("hybrid_override_pattern") || fields.ReadString("model_type") != "nemotron_h" {
		return fields.ReadString("hybrid_override_pattern")
	}
	var pattern strings.Builder
	for _, layerType := range fields.ReadList("layers_block_type") {
		pattern.WriteString(map[string]string{"mamba": "M", "attention": "*", "moe": "E", "mlp": "-"}[layerType.Text])
	}
	return pattern.String()
}

// applyLayerPattern sets LayersWithoutMLP and StateWidth from pattern, the result of readLayerPattern.
func (m *Model) applyLayerPattern(fields *document.Fields, pattern string) {
	if len(pattern) != m.NumLayers || strings.Trim(pattern, "M*E-") != "" {
		fields.Reject("hybrid_override_pattern", "expected one of M, *, E and - for each of the %d layers", m.NumLayers)
		return
	}
	mambaLayerCount := strings.Count(pattern, "M")
	m.LayersWithoutMLP = mambaLayerCount + strings.Count(pattern, "*")
	innerSize := cmp.Or(fields.ReadInt(1, 1<<10, "mamba_num_heads")*fields.ReadInt(1, 1<<10, "mamba_head_dim"),
		2*m.HiddenSize)
	stateSize := fields.ReadInt(1, 1<<10, "n_groups") * fields.ReadInt(1, 1<<10, "ssm_state_size")
	m.StateWidth = int(min(int64(mambaLayerCount)*int64(3*innerSize+2*stateSize), maxDimension))
}
