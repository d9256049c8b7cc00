package render

import (
	"io"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/render/rowwriter"
)

// WriteAnalysisRows writes one row for each request of result to w.
func WriteAnalysisRows(w io.Writer, format rowwriter.Format, result *analyze.Result) error {
	type request = analyze.Request
	var fields rowwriter.Fields[request]
	hasBlocks, hasInferredSessions := result.Report.Blocks.BlockSize != nil, result.Report.Profile.SessionsInferred
	fields.Add("id", rowwriter.Text, func(r *request) rowwriter.Cell { return rowwriter.NewTextCell(r.ID) })
	fields.Add("session_id", rowwriter.Text, func(r *request) rowwriter.Cell {
		if hasInferredSessions {
			return rowwriter.NewTextCell(r.SessionStart.ID)
		}
		return rowwriter.NewTextCell(r.SessionID).NullUnless(r.SessionID != "")
	})
	fields.Add("turn", rowwriter.Int, func(r *request) rowwriter.Cell { return rowwriter.NewIntCell(r.TurnIndex) })
	fields.Add("time_us", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.RecordedMicros)
	})
	fields.Add("prompt_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.PromptTokens)
	})
	fields.Add("output_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.RecordedOutputTokens())
	})
	fields.Add("reusable_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.ReusableTokens).NullUnless(hasBlocks)
	})
	fields.Add("within_session_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.WithinSessionTokens).NullUnless(hasBlocks)
	})
	fields.Add("reuse_distance_blocks", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.ReuseDistanceBlocks).NullUnless(r.ReusableTokens > 0)
	})
	fields.Add("idle_us", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.IdleMicros).NullUnless(r.ReusableTokens > 0)
	})
	fields.Add("cause", rowwriter.Text, func(r *request) rowwriter.Cell {
		cause, hasMiss := r.Misses.FindLargestCause()
		return rowwriter.NewTextCell(cause.String()).NullUnless(hasMiss)
	})
	for cause := range len(analyze.Misses{}) {
		fields.Add(analyze.MissCause(cause).JSONField(), rowwriter.Int, func(r *request) rowwriter.Cell {
			return rowwriter.NewIntCell(r.Misses[cause]).NullUnless(hasBlocks)
		})
	}
	fields.Add("break_offset_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(derefOrZero(r.Rewrite).OffsetTokens).NullUnless(r.Rewrite != nil)
	})
	if result.Report.Input.Tokenized() {
		fields.Add("break_cause", rowwriter.Text, func(r *request) rowwriter.Cell {
			return rowwriter.NewTextCell(r.Rewrite.Description()).NullUnless(r.Rewrite.Description() != "")
		})
	}
	fields.Add("reported_cached_tokens", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.ReportedCachedTokens).NullUnless(r.ReportedCachedTokens >= 0)
	})
	return writeRecordFile(w, format, fields, result.Requests)
}
