package render

import (
	"io"

	"github.com/kvlens/kvlens/internal/render/rowwriter"
	"github.com/kvlens/kvlens/simulate"
)

// A Topology selects the cluster and disaggregation columns, which follow the columns of a single engine.
type Topology struct{ HasCluster, HasDisaggregation bool }

// AddCluster adds the columns that a run with cluster needs. cluster is nil for a single engine.
func (t *Topology) AddCluster(cluster *simulate.Cluster) {
	t.HasCluster = t.HasCluster || cluster != nil
	t.HasDisaggregation = t.HasDisaggregation || cluster != nil && cluster.Disaggregation != nil
}

// listRequestFields returns the columns of --requests-out.
func listRequestFields(topology Topology) (fields rowwriter.Fields[simulate.Request]) {
	type request = simulate.Request
	addIntField := func(name string, readValue func(*request) int64) {
		fields.Add(name, rowwriter.Int, func(r *request) rowwriter.Cell { return rowwriter.NewIntCell(readValue(r)) })
	}
	// addFinishedField adds a column that is null for a request whose Status is not simulate.Finished.
	addFinishedField := func(name string, readValue func(*request) int64) {
		fields.Add(name, rowwriter.Int, func(r *request) rowwriter.Cell {
			return rowwriter.NewIntCell(readValue(r)).NullUnless(r.Status == simulate.Finished)
		})
	}
	fields.Add("id", rowwriter.Text, func(r *request) rowwriter.Cell { return rowwriter.NewTextCell(r.ID) })
	fields.Add("arrival_us", rowwriter.Int, func(r *request) rowwriter.Cell {
		return rowwriter.NewIntCell(r.ArrivalMicros).NullUnless(r.Route == nil || !r.Route.NeverArrived)
	})
	addFinishedField("first_scheduled_us", func(r *request) int64 { return r.FirstScheduledMicros })
	addFinishedField("first_token_us", func(r *request) int64 { return r.FirstTokenMicros })
	addFinishedField("finish_us", func(r *request) int64 { return r.FinishMicros })
	addFinishedField("local_hit_tokens", func(r *request) int64 { return int64(r.LocalHitTokens) })
	addFinishedField("external_hit_tokens", func(r *request) int64 { return int64(r.ExternalHitTokens) })
	addIntField("preemptions", func(r *request) int64 { return int64(r.Preemptions) })
	fields.Add("session_id", rowwriter.Text, func(r *request) rowwriter.Cell {
		return rowwriter.NewTextCell(r.SessionID).NullUnless(r.SessionID != "")
	})
	addIntField("turn", func(r *request) int64 { return int64(r.Turn) })
	addIntField("prompt_tokens", func(r *request) int64 { return int64(r.PromptTokens) })
	addIntField("output_tokens", func(r *request) int64 { return int64(r.OutputTokens) })
	addFinishedField("uncached_tokens", func(r *request) int64 { return int64(r.UncachedTokens()) })
	addFinishedField("ttft_us", (*request).TTFTMicros)
	addFinishedField("e2e_us", (*request).E2EMicros)
	fields.Add("status", rowwriter.Text, func(r *request) rowwriter.Cell {
		return rowwriter.NewTextCell(string(r.Status))
	})
	fields.Add("measured", rowwriter.Bool, func(r *request) rowwriter.Cell { return rowwriter.NewBoolCell(r.Measured) })
	fields.Add("replica", rowwriter.Int, func(r *request) rowwriter.Cell {
		if r.Route == nil {
			return rowwriter.NewIntCell(0) // a single engine is replica 0
		}
		return rowwriter.NewIntCell(r.Route.Replica).NullUnless(r.Route.Replica >= 0)
	})
	if topology.HasCluster {
		addFinishedField("routing_us", func(r *request) int64 { return derefOrZero(r.Route).RoutingMicros })
		fields.Add("end_us", rowwriter.Int, func(r *request) rowwriter.Cell {
			return rowwriter.NewIntCell(r.EndMicros()).NullUnless(!derefOrZero(r.Route).NeverArrived)
		})
	}
	if topology.HasDisaggregation {
		addHandoffFields(&fields)
	}
	return fields
}

func addHandoffFields(fields *rowwriter.Fields[simulate.Request]) {
	fields.Add("prefill_replica", rowwriter.Int, func(r *simulate.Request) rowwriter.Cell {
		handoff := derefOrZero(r.Route).Handoff
		return rowwriter.NewIntCell(derefOrZero(handoff).PrefillReplica).
			NullUnless(handoff != nil && handoff.PrefillReplica >= 0)
	})
	addField := func(name string, readValue func(simulate.Handoff) int64) {
		fields.Add(name, rowwriter.Int, func(r *simulate.Request) rowwriter.Cell {
			handoff := derefOrZero(r.Route).Handoff
			return rowwriter.NewIntCell(readValue(derefOrZero(handoff))).
				NullUnless(handoff != nil && r.Status == simulate.Finished)
		})
	}
	addField("prefill_us", func(h simulate.Handoff) int64 { return h.PrefillMicros })
	addField("decode_queue_us", func(h simulate.Handoff) int64 { return h.DecodeQueueMicros })
	addField("transfer_us", func(h simulate.Handoff) int64 { return h.TransferMicros })
	addField("gate_us", func(h simulate.Handoff) int64 { return h.GateMicros })
	addField("first_decode_us", func(h simulate.Handoff) int64 { return h.FirstDecodeMicros })
	addField("decode_hit_tokens", func(h simulate.Handoff) int64 { return int64(h.DecodeHitTokens) })
	addField("transferred_tokens", func(h simulate.Handoff) int64 { return int64(h.TransferredTokens) })
}

// NewRequestWriter returns a writer of one row for each request.
func NewRequestWriter(
	w io.Writer,
	format rowwriter.Format,
	labels []rowwriter.Column,
	topology Topology,
) *RecordWriter[simulate.Request] {
	return newRecordWriter(w, format, labels, listRequestFields(topology))
}
