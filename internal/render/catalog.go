package render

import (
	"io"
	"strconv"

	"github.com/kvlens/kvlens/internal/deployment/catalogreport"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/trace"
)

// A Catalog is the report of kvlens catalog.
type Catalog struct{ *catalogreport.Report }

// ListWarnings implements View.
func (c Catalog) ListWarnings() []trace.Warning { return c.Warnings }

func (c Catalog) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, c.Report) }
func (c Catalog) writeCSV(w io.Writer) error  { return writeRecordsAsCSV(w, c.Models...) }

func (c Catalog) buildPage(p *page) {
	p.title = "kvlens " + c.Kind
	if len(c.Models) == 0 || len(c.GPUs) == 0 {
		return
	}
	p.addProperty("Pools", ", ", "blocks of "+humanize.FormatCount(c.BlockSize, "token"),
		"for every model on "+c.Models[0].Pool.GPU, "and for "+c.GPUs[0].Pool.Model+" on every GPU")
	formatBillions := func(parameterCount int64) string {
		return strconv.FormatFloat(float64(parameterCount)/1e9, 'f', 1, 64) + "B"
	}
	var modelRows, gpuRows [][]string
	for _, model := range c.Models {
		contextText := missingValueText
		if model.ContextTokens != nil {
			contextText = humanize.FormatInt(*model.ContextTokens)
		}
		row := []string{
			model.Name, formatBillions(model.Parameters), formatBillions(model.ActiveParameters),
			humanize.FormatBytes(model.WeightBytes), contextText, humanize.FormatInt(model.KVBytes),
		}
		modelRows = append(modelRows, append(row, formatBlockPoolCells(model.Pool)...))
	}
	blockPoolHeader := []string{"GPUs", "pool blocks", "tokens"}
	modelHeader := []string{"Model", "size", "active", "weights", "context", "KV bytes/token"}
	p.addTable(append(modelHeader, blockPoolHeader...), modelRows)
	for _, gpu := range c.GPUs {
		formatSpec := func(value float64) string {
			if value == 0 {
				return missingValueText
			}
			return strconv.FormatFloat(value, 'f', -1, 64)
		}
		row := []string{
			gpu.Name, formatSpec(gpu.Config.MemoryGiB), formatSpec(gpu.Config.MemoryGBps),
			formatSpec(gpu.Config.BF16TFLOPS), formatSpec(gpu.Config.FP8TFLOPS),
		}
		gpuRows = append(gpuRows, append(row, formatBlockPoolCells(gpu.Pool)...))
	}
	p.addTable(append([]string{"GPU", "GiB", "GB/s", "BF16 TFLOP/s", "FP8"}, blockPoolHeader...), gpuRows)
}

func formatBlockPoolCells(blockPool catalogreport.Pool) []string {
	if blockPool.Blocks == nil {
		return []string{missingValueText, "does not fit", missingValueText}
	}
	return []string{
		humanize.FormatInt(blockPool.TensorParallelSize), humanize.FormatInt(*blockPool.Blocks),
		formatOptionalInt(blockPool.Tokens),
	}
}
