package measurement

import "github.com/kvlens/kvlens/internal/fileio/infile"

// IsBenchmarkResult reports whether the file at path begins with a result of vllm bench serve, even an invalid one.
func IsBenchmarkResult(path string) bool {
	records, err := infile.Open([]string{path}, nil)
	if err != nil {
		return false
	}
	defer records.Close()
	result := newBenchmarkResult()
	_ = records.Next(result) // the fields that precede an error are sufficient
	return result.hasBenchmarkFields()
}

func (r *benchmarkResult) hasBenchmarkFields() bool {
	return r.HasField("ttfts") || r.HasField("completed") || r.HasField("input_lens")
}
