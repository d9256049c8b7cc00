package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/trace/internal/format"
)

// A recordCountDecoder completes one request per file, whose input length is the number of decoded records.
type recordCountDecoder struct {
	infile.Object
	recordCount int
	request     format.DecodedRequest
	events      []string
}

func (d *recordCountDecoder) Decode(infile.Position) (int, error) {
	d.recordCount++
	return 0, nil
}

func (d *recordCountDecoder) EndFile(isLastFile bool) (int, error) {
	d.events = append(d.events, fmt.Sprint("EndFile ", isLastFile))
	return 1, nil
}

func (d *recordCountDecoder) BuildRequest(int) *format.DecodedRequest {
	d.request = format.DecodedRequest{InputLength: d.recordCount}
	return &d.request
}

func (d *recordCountDecoder) EndTrace(requests *format.Buffer) error {
	d.events = append(d.events, fmt.Sprint("EndTrace ", requests.Len()))
	return nil
}

func (*recordCountDecoder) AddWarnings(format.WarningSink) {}

func TestDecoderIsNotifiedOfEndOfEachFileAndTrace(t *testing.T) {
	directory := t.TempDir()
	for fileName, recordCount := range map[string]int{"a": 2, "b": 0, "c": 3} {
		content := strings.Repeat(`{"fragment":1}`+"\n", recordCount)
		if err := os.WriteFile(filepath.Join(directory, fileName), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	registry := format.Registry
	t.Cleanup(func() { format.Registry = registry })
	for expectedEvent, link := range map[string]func(*format.Buffer) error{
		"EndTrace 0": nil,
		"EndTrace 2": func(*format.Buffer) error { return nil },
	} {
		decoder := new(recordCountDecoder)
		format.Registry = []*format.Format{{
			Name:       "fragments",
			Matches:    func(sample *format.Sample) bool { return sample.HasFields("fragment") },
			NewDecoder: func(*format.State) format.Decoder { return decoder },
			Link:       link,
		}}
		reader, err := Open([]string{directory}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		loadedTrace, err := Load(t.Context(), reader)
		if err != nil {
			t.Fatal(err)
		}
		if got := loadedTrace.Summary().PromptTokens; got != 2+5 {
			t.Errorf("got %d prompt tokens, expected 7", got)
		}
		expected := []string{"EndFile false", "EndFile true", expectedEvent}
		if !slices.Equal(decoder.events, expected) {
			t.Errorf("got %q, expected %q", decoder.events, expected)
		}
	}
}
