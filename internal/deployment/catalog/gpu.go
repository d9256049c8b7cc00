package catalog

import (
	"cmp"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

// A GPU has the peak rates from a data sheet, and the fractions of the peak rates that vLLM's kernels achieve. ReadGPU
// parses its JSON encoding.
type GPU struct {
	Name       string  `json:"name"`
	MemoryGiB  float64 `json:"memory_gib"`
	MemoryGBps float64 `json:"memory_gb_per_s"`
	BF16TFLOPS float64 `json:"bf16_tflops"`
	// FP8TFLOPS is 0 if the GPU has no FP8 arithmetic.
	FP8TFLOPS float64 `json:"fp8_tflops"`
	Efficiency
	Interconnect
	// QueryTile is the minimum query count that attention computes for each request of a step with a prefill. It is 1
	// if the kernels pack the queries of several requests.
	QueryTile int `json:"attention_query_tile"`
}

// Efficiency has the fractions of a GPU's peak rates that kernels achieve.
type Efficiency struct {
	GEMM      float64 `json:"gemm_efficiency"`
	FP8GEMM   float64 `json:"fp8_efficiency"`
	Attention float64 `json:"attention_efficiency"`
	Memory    float64 `json:"memory_efficiency"`
}

// Interconnect has the bandwidth and latency of an all-reduce between two GPUs (Pair) and among three or more GPUs
// (Group), and the bandwidth of a copy from host memory.
type Interconnect struct {
	PairGBps    float64 `json:"all_reduce_gb_per_s"`
	PairMicros  float64 `json:"all_reduce_us"`
	GroupGBps   float64 `json:"wide_all_reduce_gb_per_s"`
	GroupMicros float64 `json:"wide_all_reduce_us"`
	HostGBps    float64 `json:"host_gb_per_s"`
}

// DefaultGPU is the first candidate GPU type if --gpu is unset.
const DefaultGPU = "h100"

// pcie4GBps and pcie5GBps are the achieved bandwidths of a copy from host memory.
const pcie4GBps, pcie5GBps = 22, 43

// flashAttention2Tile is the query count of a tile of FlashAttention 2, which vLLM uses on all GPUs except the Hopper
// and Blackwell data centre models.
const flashAttention2Tile = 64

// ListGPUs returns the built-in GPU types. docs/simulate.md lists the sources of the values.
func ListGPUs() []GPU {
	newUniformLinks := func(allReduceGBps, latencyMicros, hostGBps float64) Interconnect {
		return Interconnect{allReduceGBps, latencyMicros, allReduceGBps, latencyMicros, hostGBps}
	}
	rtxEfficiency := Efficiency{0.84, 0.76, 0.63, 0.92}
	return []GPU{
		{
			"a100", 80, 2039, 312, 0, Efficiency{0.88, 0.5, 0.56, 0.76}, newUniformLinks(160, 6, pcie4GBps),
			flashAttention2Tile,
		},
		{DefaultGPU, 80, 3350, 989, 1978, Efficiency{0.82, 0.52, 0.61, 0.87}, newUniformLinks(270, 5, pcie5GBps), 1},
		{"h200", 141, 4800, 989, 1978, Efficiency{0.81, 0.54, 0.59, 0.85}, newUniformLinks(280, 5, pcie5GBps), 1},
		{"b200", 180, 7700, 2250, 4500, Efficiency{0.71, 0.42, 0.53, 0.85}, newUniformLinks(430, 9, pcie5GBps), 1},
		{"gb200", 185, 8000, 2500, 5000, Efficiency{0.72, 0.45, 0.50, 0.85}, newUniformLinks(390, 6, pcie5GBps), 1},
		{"gb300", 277.5, 8000, 2500, 5000, Efficiency{0.78, 0.48, 0.66, 0.80}, newUniformLinks(430, 9, pcie5GBps), 1},
		{
			"l40s", 45, 864, 362, 733, Efficiency{0.63, 0.43, 0.49, 0.76}, Interconnect{19, 5, 4, 11, pcie4GBps},
			flashAttention2Tile,
		},
		{
			"rtx-pro-6000", 95.6, 1597, 468, 936, rtxEfficiency, Interconnect{38, 4, 25, 16, pcie5GBps},
			flashAttention2Tile,
		},
		{"rtx-4090", 24, 1008, 165, 330, rtxEfficiency, newUniformLinks(19, 5, pcie4GBps), flashAttention2Tile},
		{"mi300x", 192, 5300, 1307, 2615, Efficiency{0.6, 0.4, 0.45, 0.75}, newUniformLinks(200, 10, pcie5GBps), 1},
	}
}

// ReadGPU reads a user-defined GPU. An omitted field has the value of the built-in GPU that the field "like" names, or
// otherwise a typical value.
func ReadGPU(fields *document.Fields) GPU {
	gpu := GPU{
		Efficiency: Efficiency{0.8, 0.5, 0.55, 0.85}, Interconnect: Interconnect{200, 10, 200, 10, pcie5GBps},
		QueryTile: 1,
	}
	if baseGPUName := fields.ReadString("like"); baseGPUName != "" {
		var err error
		gpu, err = FindGPU(baseGPUName)
		if err != nil {
			fields.Reject("like", "%v", err)
		}
		gpu.Name += "-like"
	} else {
		fields.Require("copy it from the data sheet, or inherit it from a built-in GPU with `like: h100`", "memory_gib",
			"memory_gb_per_s", "bf16_tflops")
	}
	gpu.Name = cmp.Or(SanitizeName(fields.ReadString("name")), gpu.Name, "custom-gpu")
	readField := func(target *float64, name string, minValue, maxValue float64) {
		if fields.Has(name) {
			*target = fields.ReadFloat(minValue, maxValue, name)
		}
	}
	readField(&gpu.MemoryGiB, "memory_gib", 1, 10_000)
	readField(&gpu.MemoryGBps, "memory_gb_per_s", 10, 500_000)
	readField(&gpu.BF16TFLOPS, "bf16_tflops", 1, 500_000)
	readField(&gpu.FP8TFLOPS, "fp8_tflops", 0, 500_000)
	readField(&gpu.GEMM, "gemm_efficiency", 0.01, 1)
	readField(&gpu.FP8GEMM, "fp8_efficiency", 0.01, 1)
	readField(&gpu.Attention, "attention_efficiency", 0.01, 1)
	readField(&gpu.Memory, "memory_efficiency", 0.01, 1)
	// The all-reduce values apply to any GPU count, unless the wide_ fields are also set.
	readField(&gpu.PairGBps, "all_reduce_gb_per_s", 0.1, 500_000)
	readField(&gpu.GroupGBps, "all_reduce_gb_per_s", 0.1, 500_000)
	readField(&gpu.GroupGBps, "wide_all_reduce_gb_per_s", 0.1, 500_000)
	readField(&gpu.PairMicros, "all_reduce_us", 0, 100_000)
	readField(&gpu.GroupMicros, "all_reduce_us", 0, 100_000)
	readField(&gpu.GroupMicros, "wide_all_reduce_us", 0, 100_000)
	readField(&gpu.HostGBps, "host_gb_per_s", 0.1, 500_000)
	gpu.QueryTile = cmp.Or(fields.ReadInt(1, 1024, "attention_query_tile"), gpu.QueryTile)
	fields.RejectUnknown()
	return gpu
}
