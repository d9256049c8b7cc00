package trace

import (
	"encoding/hex"
	"io"

	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A Writer writes requests in the native format, with one Write call per line.
type Writer struct {
	output io.Writer
	record jsonwriter.Object
}

// NewWriter returns an unbuffered writer to output.
func NewWriter(output io.Writer) *Writer { return &Writer{output: output} }

// Write writes one request, without the fields that have their default value.
func (w *Writer) Write(request *Request) error { return w.writeRequest((*format.Request)(request)) }

func (w *Writer) writeRequest(request *format.Request) error {
	w.record.AddKey(format.FieldID).AddString(request.ID)
	if request.SessionID != "" {
		w.record.AddKey(format.FieldSessionID).AddString(request.SessionID)
	}
	if request.ParentSessionID != "" {
		w.record.AddKey(format.FieldParentSessionID).AddString(request.ParentSessionID)
	}
	if request.Continues != "" {
		w.record.AddKey(format.FieldContinues).AddString(request.Continues)
	}
	if request.LaterChoice {
		w.record.AddKey(format.FieldLaterChoice).AddRaw("true")
	}
	if request.HasTimestamp {
		w.record.AddKey(format.FieldTimestamp).AddThousandths(request.TimestampMicros)
		if resemblesUnixSeconds(request.TimestampMicros) { // a reader would otherwise reject the unit as ambiguous
			w.record.AddKey(format.FieldTimeUnit).AddString(format.UnitMillis)
		}
		if request.TimestampResolutionMicros > 0 {
			w.record.AddKey(format.FieldResolution).AddThousandths(request.TimestampResolutionMicros)
		}
	}
	writeList(w, format.FieldAfter, request.After, w.record.AddString)
	if request.HasDelay {
		w.record.AddKey(format.FieldDelay).AddThousandths(request.DelayMicros)
	}
	if request.Priority != 0 {
		w.record.AddKey(format.FieldPriority).AddInt(request.Priority)
	}
	if request.CacheSalt != "" {
		w.record.AddKey(format.FieldCacheSalt).AddString(request.CacheSalt)
	}
	if request.ExtraKey != "" {
		w.record.AddKey(format.FieldExtraKey).AddString(request.ExtraKey)
	}
	if request.Replica != "" {
		w.record.AddKey(format.FieldReplica).AddString(request.Replica)
	}
	w.writeExtras(request)
	if request.HasCachedTokens {
		w.record.AddKey(format.FieldCachedTokens).AddInt(int64(request.CachedTokens))
	}
	w.record.AddKey(format.FieldOutputLength).AddInt(int64(request.OutputLength))
	if request.ReuseOutput {
		w.record.AddKey(format.FieldReuseOutput).AddRaw("true")
	}
	w.writePrompt(request)
	writeList(w, format.FieldOutputTokenIDs, request.OutputTokenIDs, w.record.AddInt)
	_, err := w.output.Write(w.record.FinishLine())
	return err
}

func (w *Writer) writePrompt(request *format.Request) {
	if request.Bytes {
		w.record.AddKey(hashinput.FieldUnit).AddString(format.UnitBytes)
	}
	if request.SystemTokens > 0 {
		w.record.AddKey(format.FieldSystemTokens).AddInt(int64(request.SystemTokens))
	}
	if request.PrivateTokens > 0 {
		w.record.AddKey(format.FieldPrivateTokens).AddInt(int64(request.PrivateTokens))
	}
	if len(request.PromptTokenIDs) > 0 {
		writeList(w, format.FieldPromptTokenIDs, request.PromptTokenIDs, w.record.AddInt)
	} else {
		if request.Embeds.RowBytes > 0 && request.InputLength == 0 {
			w.record.AddKey(format.FieldPromptTokenIDs).AddRaw("[]") // prompt_embeds requires this field
		}
		w.record.AddKey(format.FieldInputLength).AddInt(int64(request.InputLength))
		if request.UsesHashIDs() {
			w.record.AddKey(format.FieldBlockSize).AddInt(int64(request.TraceBlockSize))
			if len(request.HashIDs) == 0 {
				w.record.AddKey(format.FieldHashIDs).AddRaw("[]") // otherwise the record would have lengths only
			}
		}
		writeList(w, format.FieldHashIDs, request.HashIDs, w.record.AddUint)
	}
}

func (w *Writer) writeExtras(request *format.Request) {
	if request.LoRA.Name != "" {
		w.record.AddKey(hashinput.FieldLoRA).AddString(request.LoRA.Name)
	}
	if request.LoRA.ID != 0 {
		w.record.AddKey(hashinput.FieldLoRAID).AddInt(request.LoRA.ID)
	}
	if request.LoRA.Path != "" {
		w.record.AddKey(hashinput.FieldLoRAPath).AddString(request.LoRA.Path)
	}
	if len(request.Media) > 0 {
		w.record.AddKey(hashinput.FieldMedia).AddRaw("[")
		for i, media := range request.Media {
			w.record.AddSeparator(i).BeginObject(hashinput.FieldMediaID).AddString(media.ID)
			w.record.AddKey(hashinput.FieldMediaOffset).AddInt(int64(media.Offset))
			w.record.AddKey(hashinput.FieldMediaLength).AddInt(int64(media.Length)).AddRaw("}")
		}
		w.record.AddRaw("]")
	}
	if request.Embeds.RowBytes > 0 {
		w.record.AddKey(hashinput.FieldEmbeds).
			BeginObject(hashinput.FieldEmbedsRowBytes).
			AddInt(int64(request.Embeds.RowBytes))
		w.record.AddKey(hashinput.FieldEmbedsData).AddString(hex.EncodeToString(request.Embeds.Data)).AddRaw("}")
	}
}

func writeList[T any](w *Writer, fieldName string, list []T, appendEntry func(T) *jsonwriter.Object) {
	if len(list) == 0 {
		return
	}
	w.record.AddKey(fieldName).AddRaw("[")
	for i, entry := range list {
		w.record.AddSeparator(i)
		appendEntry(entry)
	}
	w.record.AddRaw("]")
}
