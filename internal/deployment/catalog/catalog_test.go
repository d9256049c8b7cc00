package catalog

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/trace"
)

func decodeText[T any](text []byte, decode func(*document.Fields) T) (value T, err error) {
	node, err := document.ParseConfig(text)
	if err != nil {
		return value, err
	}
	fields := node.Fields()
	return decode(fields), fields.Err()
}

const smallModelFields = `"num_hidden_layers":24,"hidden_size":1024,"num_attention_heads":16,` +
	`"intermediate_size":4096,"vocab_size":1000`

// modelFamilyCases has the relevant config fields of several models, with their published weight counts.
var modelFamilyCases = []struct {
	configJSON        string
	weightBillions    float64
	hasExpectedFields func(Model) bool
}{
	{
		`{"model_type":"mixtral","num_hidden_layers":32,"hidden_size":4096,"num_attention_heads":32,
			"num_key_value_heads":8,"intermediate_size":14336,"vocab_size":32000,"num_local_experts":8,
			"num_experts_per_tok":2,"sliding_window":null}`,
		46.7, func(model Model) bool {
			return math.Round(model.ActiveWeights()/1e8) == 127 && ListWarnings[trace.Warning](&model) == nil
		},
	},
	{
		`{"model_type":"deepseek_v2","num_hidden_layers":27,"hidden_size":2048,"num_attention_heads":16,
			"intermediate_size":10944,"vocab_size":102400,"n_routed_experts":64,"n_shared_experts":2,
			"num_experts_per_tok":6,"moe_intermediate_size":1408,"first_k_dense_replace":1,"kv_lora_rank":512,
			"q_lora_rank":null,"qk_nope_head_dim":128,"qk_rope_head_dim":64,"v_head_dim":128,
			"max_position_embeddings":163840,"rope_scaling":{"type":"yarn","factor":40,
			"original_max_position_embeddings":4096}}`,
		15.7, func(model Model) bool { return model.CountKVValues(4) == 576 && model.ContextTokens == 163840 },
	},
	{
		`{"model_type":"qwen2_moe","num_hidden_layers":24,"hidden_size":2048,"num_attention_heads":16,
			"intermediate_size":5632,"vocab_size":151936,"num_experts":60,"num_experts_per_tok":4,
			"moe_intermediate_size":1408,"shared_expert_intermediate_size":5632,"decoder_sparse_step":1,
			"sliding_window":32768,"use_sliding_window":false}`,
		14.3, func(model Model) bool { return model.SlidingWindowTokens == 0 },
	},
	{
		`{"model_type":"llama","num_hidden_layers":16,"hidden_size":2048,"num_attention_heads":32,
			"num_key_value_heads":8,"head_dim":64,"intermediate_size":8192,"vocab_size":128256,
			"tie_word_embeddings":true,"max_position_embeddings":131072,"rope_scaling":{"rope_type":"llama3",
			"factor":32.0}}`,
		1.2, func(model Model) bool { return model.ContextTokens == 131072 },
	},
	{
		`{"model_type":"mistral","num_hidden_layers":32,"hidden_size":4096,"num_attention_heads":32,
			"num_key_value_heads":8,"intermediate_size":14336,"vocab_size":32000,"sliding_window":4096,
			"max_position_embeddings":32768}`,
		7.2, func(model Model) bool {
			return model.FullAttentionLayers() == 0 && len(ListWarnings[trace.Warning](&model)) == 1
		},
	},
	{
		`{"model_type":"llama4","text_config":{"model_type":"llama4_text","num_hidden_layers":48,
			"hidden_size":5120,"num_attention_heads":40,"num_key_value_heads":8,"head_dim":128,
			"intermediate_size":8192,"intermediate_size_mlp":16384,"vocab_size":202048,"num_local_experts":128,
			"num_experts_per_tok":1,"interleave_moe_layer_step":2,"attention_chunk_size":8192}}`,
		400.7, func(model Model) bool { return model.NumWindowLayers == 36 && model.NumDenseLayers == 24 },
	},
	{
		`{"model_type":"phi","num_hidden_layers":32,"hidden_size":2560,"num_attention_heads":32,
			"intermediate_size":10240,"vocab_size":51200}`,
		2.8, func(model Model) bool { return model.HasUngatedMLP },
	},
	{
		`{"model_type":"gpt2","n_layer":48,"n_embd":1600,"n_head":25,"n_positions":1024,"n_inner":null,
			"vocab_size":50257}`,
		1.6, func(model Model) bool { return model.ContextTokens == 1024 },
	},
	{
		`{"model_type":"falcon","num_hidden_layers":32,"hidden_size":4544,"num_attention_heads":71,
			"vocab_size":65024}`,
		6.9, func(model Model) bool { return model.NumKVHeads == 1 },
	},
	{
		`{"model_type":"falcon","num_hidden_layers":60,"hidden_size":8192,"num_attention_heads":128,
			"num_kv_heads":8,"new_decoder_architecture":true,"multi_query":true,"vocab_size":65024}`,
		41.3, func(model Model) bool { return model.NumKVHeads == 8 },
	},
	{
		`{"model_type":"chatglm","num_layers":40,"hidden_size":4096,"num_attention_heads":32,
			"multi_query_attention":true,"multi_query_group_num":2,"kv_channels":128,"ffn_hidden_size":13696,
			"padded_vocab_size":151552,"seq_length":131072}`,
		9.4, func(model Model) bool { return model.NumKVHeads == 2 },
	},
	{
		`{"model_type":"gemma3","text_config":{"model_type":"gemma3_text","num_hidden_layers":48,
			"hidden_size":3840,"num_attention_heads":16,"num_key_value_heads":8,"intermediate_size":15360,
			"sliding_window":1024,"rope_scaling":{"factor":8.0,"rope_type":"linear"}}}`,
		11.8, func(model Model) bool { return model.HeadSize == 256 && model.ContextTokens == 131072 },
	},
	{
		`{"model_type":"nemotron_h","num_hidden_layers":52,"hidden_size":4096,"num_attention_heads":32,
			"num_key_value_heads":8,"intermediate_size":21504,"vocab_size":131072,"n_groups":8,"ssm_state_size":128,
			"time_step_limit":[0.0, Infinity],
			"hybrid_override_pattern":"M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M-"}`,
		8.1, func(model Model) bool { return model.FullAttentionLayers() == 4 },
	},
	{
		`{"model_type":"nemotron_h","num_hidden_layers":52,"hidden_size":2688,"num_attention_heads":32,
			"num_key_value_heads":2,"head_dim":128,"vocab_size":131072,"mamba_num_heads":64,"mamba_head_dim":64,
			"n_groups":8,"ssm_state_size":128,"n_routed_experts":128,"num_experts_per_tok":6,"n_shared_experts":1,
			"moe_intermediate_size":1856,"moe_shared_expert_intermediate_size":3712,
			"hybrid_override_pattern":"MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME"}`,
		31.6, func(model Model) bool { return model.ExpertLayers() == 23 },
	},
	{
		`{` + smallModelFields + `,"model_type":"gemma3_text","sliding_window":512}`,
		0, func(model Model) bool { return model.FullAttentionLayers() == 4 },
	},
	{
		`{` + smallModelFields + `,"sliding_window":4096,"max_position_embeddings":4096}`,
		0, func(model Model) bool { return model.SlidingWindowTokens == 0 },
	},
	{
		`{` + smallModelFields + `,"full_attention_interval":4}`,
		0, func(model Model) bool {
			return model.NumStateLayers == 18 &&
				strings.Contains(ListWarnings[trace.Warning](&model)[0].Message, "hybrid")
		},
	},
	{
		`{` + smallModelFields + `,"quantization_config":{"quant_method":"modelopt","quant_algo":"FP8",
			"kv_cache_quant_algo":"FP8"}}`,
		0, func(model Model) bool { return model.HasFP8KV },
	},
	{
		`{` + smallModelFields + `,"quantization_config":{"quant_method":"fp8",
			"kv_cache_scheme":{"num_bits":8}}}`,
		0, func(model Model) bool { return model.HasFP8KV },
	},
	{
		`{` + smallModelFields + `,"num_experts":8,"num_experts_per_tok":2,"expert_dtype":"fp4"}`,
		0, func(model Model) bool { return model.Quantization == MXFP4 && model.QuantizesExpertsOnly },
	},
	{
		`{` + smallModelFields + `,"architectures":["LlamaForCausalLMEagle3"]}`,
		0, func(model Model) bool {
			return strings.Contains(ListWarnings[trace.Warning](&model)[0].Message, "speculative")
		},
	},
	{
		`{` + smallModelFields + `,"quantization_config":{"quant_method":"fp8"}}`,
		0, func(model Model) bool { return model.Quantization == FP8 },
	},
	{
		`{` + smallModelFields + `,"quantization_config":{"quant_method":"gptq","bits":8}}`,
		0, func(model Model) bool { return model.Quantization == INT8 },
	},
	{
		`{` + smallModelFields + `,"quantization_config":{"quant_method":"modelopt","quant_algo":"NVFP4"}}`,
		0, func(model Model) bool { return model.Quantization == NVFP4 },
	},
	{
		`{"text_config":{` + smallModelFields + `,"num_experts":8,"num_experts_per_tok":2,
			"quantization_config":{"quant_method":"compressed-tensors","ignore":["re:.*self_attn.*"],
			"config_groups":{"group_0":{"weights":{"num_bits":4,"type":"int"}}}}}}`,
		0, func(model Model) bool { return model.Quantization == INT4 && model.QuantizesExpertsOnly },
	},
}

func TestReadModelSupportsModelFamilies(t *testing.T) {
	for _, testCase := range modelFamilyCases {
		model, err := decodeText([]byte(testCase.configJSON), ReadModel)
		if err != nil || testCase.weightBillions > 0 &&
			math.Round(model.TotalWeights()/1e8)/10 != testCase.weightBillions || !testCase.hasExpectedFields(model) {
			t.Errorf("%s:\ngot %+v with %.3g weights and %v, expected %v billion",
				testCase.configJSON, model, model.TotalWeights(), err, testCase.weightBillions)
		}
	}
}

func TestModelTypeDefaultsParse(t *testing.T) {
	for modelType, text := range defaultsByModelType {
		if node, err := document.ParseConfig([]byte(text)); err != nil || node.Kind != document.Object {
			t.Errorf("%s: got %+v and %v, expected an object", modelType, node, err)
		}
	}
}

func TestReadModelErrorsNameTheField(t *testing.T) {
	for _, testCase := range []struct{ configJSON, expected string }{
		{`{"model_type":"qwen3"}`, "num_hidden_layers is missing"},
		{`{"text_config":{"num_hidden_layers":2}}`, "text_config.hidden_size is missing"},
		{`{` + strings.Replace(smallModelFields, "intermediate", "inner", 1) + `}`, "intermediate_size is missing"},
		{`{` + strings.Replace(smallModelFields, "16", "15", 1) + `}`, "head_dim is missing"},
		{`{` + smallModelFields + `,"num_experts":8}`, "num_experts_per_tok is missing"},
		{`{` + smallModelFields + `,"kv_lora_rank":512}`, "qk_nope_head_dim is missing"},
		{`{` + smallModelFields + ",\n" + `"num_key_value_heads":0}`, `line 2: num_key_value_heads: invalid value "0"`},
		{`{` + smallModelFields + `,"head_dim":[64,128]}`, "head_dim: expected an integer"},
		{`{` + smallModelFields + `,"layer_types":["full_attention"]}`, "layer_types: the list has 1 entries"},
		{`{` + smallModelFields + `,"hidden_size":2}`, "hidden_size: duplicate field, also set on line 1"},
		{`{` + smallModelFields + `,"quantization_config":{"quant_method":"novel"}}`, `from the method "novel"`},
		{`{` + smallModelFields + `,"hybrid_override_pattern":"M*"}`, "for each of the 24 layers"},
		{`[1]`, "expected an object"},
	} {
		_, err := decodeText([]byte(testCase.configJSON), ReadModel)
		if err == nil || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%s: got %v, expected %s", testCase.configJSON, err, testCase.expected)
		}
	}
}

func checkRoundTrip[T comparable](t *testing.T, value T, decode func(*document.Fields) T) {
	t.Helper()
	text, _ := json.Marshal(value)
	if decodedValue, err := decodeText(text, decode); err != nil || decodedValue != value {
		t.Errorf("%s: got %+v and %v, expected %+v", text, decodedValue, err, value)
	}
}

func TestBuiltInEntriesRoundTripThroughJSON(t *testing.T) {
	for _, model := range ListModels() {
		checkRoundTrip(t, model, ReadModel)
	}
	for _, gpu := range ListGPUs() {
		checkRoundTrip(t, gpu, ReadGPU)
	}
}

func TestFindNormalizesAndSuggestsNames(t *testing.T) {
	for name, expected := range map[string]string{
		"meta-llama/Meta-Llama-3.1-8B-Instruct": "llama-3.1-8b", "Qwen/Qwen3-30B-A3B": "qwen3-30b-a3b",
		"meta-llama/Llama-2-7b-chat-hf": "llama-2-7b", "llama3.1_70B": "llama-3.1-70b",
	} {
		if model, err := FindModel(name); err != nil || model.Name != expected {
			t.Errorf("%s: got %s and %v, expected %s", name, model.Name, err, expected)
		}
	}
	for name, expected := range map[string]string{"NVIDIA H100 SXM5": "h100", "RTXPRO6000": "rtx-pro-6000",
		"NVIDIA GeForce RTX 4090": "rtx-4090"} {
		if gpu, err := FindGPU(name); err != nil || gpu.Name != expected {
			t.Errorf("%s: got %s and %v, expected %s", name, gpu.Name, err, expected)
		}
	}
	// These GPUs differ from the suggested built-in GPU in speed or memory size.
	for name, expected := range map[string]string{"h100-pcie": "h100", "a100-40gb": "a100", "4090": "rtx-4090"} {
		if _, err := FindGPU(name); err == nil || !strings.Contains(err.Error(), "did you mean "+expected+"?") {
			t.Errorf("%s: got %v, expected the suggestion %s", name, err, expected)
		}
	}
}

// FuzzReadModel checks that every accepted model has positive sizes, and that models and GPUs round-trip through JSON.
func FuzzReadModel(f *testing.F) {
	for _, testCase := range modelFamilyCases {
		f.Add([]byte(testCase.configJSON))
	}
	f.Add([]byte("like: a100\nmemory_gib: 40\nall_reduce_us: 3"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if model, err := decodeText(text, ReadModel); err == nil {
			checkRoundTrip(t, model, ReadModel)
			if model.TotalWeights() <= 0 || model.CountKVValues(1) <= 0 || model.FullAttentionLayers() < 0 ||
				model.FullAttentionLayers()+model.NumWindowLayers == 0 {
				t.Fatalf("got %+v, expected positive sizes", model)
			}
		}
		if gpu, err := decodeText(text, ReadGPU); err == nil {
			checkRoundTrip(t, gpu, ReadGPU)
		}
	})
}
