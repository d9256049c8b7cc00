package catalog

// DefaultModel is the name of the model that is used if --model is unset.
const DefaultModel = "llama-3.1-8b"

var deepSeekAttention = MLAConfig{KVRank: 512, QueryRank: 1536, NopeSize: 128, RopeSize: 64, ValueSize: 128}

// ListModels returns the built-in models. Stored reports refer to them by name, so the architecture of a name must
// never change.
func ListModels() []Model {
	return []Model{
		{
			Name: DefaultModel, NumLayers: 32, HiddenSize: 4096, NumHeads: 32, NumKVHeads: 8, HeadSize: 128,
			IntermediateSize: 14336, VocabSize: 128256, ContextTokens: 131072,
		},
		{
			Name: "llama-3.1-70b", NumLayers: 80, HiddenSize: 8192, NumHeads: 64, NumKVHeads: 8, HeadSize: 128,
			IntermediateSize: 28672, VocabSize: 128256, ContextTokens: 131072,
		},
		{
			Name: "qwen3-8b", NumLayers: 36, HiddenSize: 4096, NumHeads: 32, NumKVHeads: 8, HeadSize: 128,
			IntermediateSize: 12288, VocabSize: 151936, ContextTokens: 40960,
		},
		{
			Name: "qwen3-32b", NumLayers: 64, HiddenSize: 5120, NumHeads: 64, NumKVHeads: 8, HeadSize: 128,
			IntermediateSize: 25600, VocabSize: 151936, ContextTokens: 40960,
		},
		{
			Name: "qwen3-30b-a3b", NumLayers: 48, HiddenSize: 2048, NumHeads: 32, NumKVHeads: 4, HeadSize: 128,
			VocabSize: 151936, ContextTokens: 40960,
			MoEConfig: MoEConfig{NumExperts: 128, NumActiveExperts: 8, ExpertSize: 768},
		},
		{
			Name: "qwen3-235b-a22b", NumLayers: 94, HiddenSize: 4096, NumHeads: 64, NumKVHeads: 4, HeadSize: 128,
			VocabSize: 151936, ContextTokens: 40960,
			MoEConfig: MoEConfig{NumExperts: 128, NumActiveExperts: 8, ExpertSize: 1536},
		},
		{
			Name: "deepseek-v3", NumLayers: 61, HiddenSize: 7168, NumHeads: 128, IntermediateSize: 18432,
			VocabSize: 129280, ContextTokens: 163840, MLAConfig: deepSeekAttention,
			MoEConfig: MoEConfig{
				NumExperts: 256, NumActiveExperts: 8, ExpertSize: 2048, SharedExpertSize: 2048, NumDenseLayers: 3,
			},
			Quantization: FP8,
		},
		{
			Name: "kimi-k2", NumLayers: 61, HiddenSize: 7168, NumHeads: 64, IntermediateSize: 18432,
			VocabSize: 163840, ContextTokens: 131072, MLAConfig: deepSeekAttention,
			MoEConfig: MoEConfig{
				NumExperts: 384, NumActiveExperts: 8, ExpertSize: 2048, SharedExpertSize: 2048, NumDenseLayers: 1,
			},
			Quantization: FP8,
		},
		{
			Name: "gpt-oss-120b", NumLayers: 36, HiddenSize: 2880, NumHeads: 64, NumKVHeads: 8, HeadSize: 64,
			VocabSize: 201088, ContextTokens: 131072,
			MoEConfig: MoEConfig{NumExperts: 128, NumActiveExperts: 4, ExpertSize: 2880}, SlidingWindowTokens: 128,
			NumWindowLayers: 18, Quantization: MXFP4, QuantizesExpertsOnly: true,
		},
		{
			Name: "llama-2-7b", NumLayers: 32, HiddenSize: 4096, NumHeads: 32, NumKVHeads: 32, HeadSize: 128,
			IntermediateSize: 11008, VocabSize: 32000, ContextTokens: 4096,
		},
		{
			Name: "codellama-34b", NumLayers: 48, HiddenSize: 8192, NumHeads: 64, NumKVHeads: 8, HeadSize: 128,
			IntermediateSize: 22016, VocabSize: 32000, ContextTokens: 16384,
		},
	}
}
