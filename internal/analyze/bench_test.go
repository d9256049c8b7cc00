package analyze_test

import (
	"testing"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/e2e/testenv"
	"github.com/kvlens/kvlens/trace"
)

// BenchmarkAnalyze is intended for profiling; "make bench" measures the complete program.
func BenchmarkAnalyze(b *testing.B) {
	for _, fileName := range []string{
		"mooncake-conversation.jsonl.gz", "weka-bulk.jsonl.zst",
		"openai-chat-airline.jsonl.gz", "azure-2023-conv.csv.gz",
	} {
		b.Run(fileName, func(b *testing.B) {
			path := testenv.RequirePublicData(b, "traces/"+fileName)
			for b.Loop() {
				reader, err := trace.Open([]string{path}, trace.Options{})
				if err != nil {
					b.Fatal(err)
				}
				loadedTrace, err := trace.Load(b.Context(), reader)
				if err != nil {
					b.Fatal(err)
				}
				if _, err := analyze.Run(b.Context(), loadedTrace, analyze.Options{BlockSize: 16}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
