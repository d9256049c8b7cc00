package format

import (
	"strconv"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// A Decoder converts the records of one format to requests. One Decoder reads all the files of a trace.
// Scan may be called more than once for a record, so state that outlives the record must be updated in Decode.
type Decoder interface {
	infile.Record
	// Decode validates the record that was just scanned, and returns the number of requests that are complete.
	Decode(position infile.Position) (requestCount int, err error)
	// EndFile is called after the last record of each file, and returns the number of pending requests that are
	// complete. A request that spans files must be completed when isLastFile is true, at the latest.
	EndFile(isLastFile bool) (requestCount int, err error)
	// BuildRequest returns the request at index, which is below the requestCount of the latest Decode or EndFile call.
	// The indexes are requested in order, and the result is valid until the next call.
	BuildRequest(index int) *DecodedRequest
	// EndTrace is called once, after the last request or at the request limit, and may validate or change requests.
	// requests contains the entire trace if the format has a Link function, and is otherwise empty.
	EndTrace(requests *Buffer) error
	// AddWarnings adds the warnings about the records that have been decoded.
	AddWarnings(WarningSink)
}

// defaultHooks implements the optional methods of Decoder as no-ops.
type defaultHooks struct{}

func (defaultHooks) EndFile(bool) (int, error) { return 0, nil }
func (defaultHooks) EndTrace(*Buffer) error    { return nil }
func (defaultHooks) AddWarnings(WarningSink)   {}

// An objectDecoder decodes a record that is one request. Most other decoders embed an objectDecoder.
type objectDecoder struct {
	infile.Object
	defaultHooks
	DecodedRequest
	requiredFields []string
}

// Scan reads the next object into the decoder.
func (d *objectDecoder) Scan(scanner *jsonscan.Scanner) {
	d.reset()
	d.Object.Scan(scanner)
	d.RequireFields(scanner, d.requiredFields...)
}

func (d *objectDecoder) Decode(infile.Position) (int, error) { return 1, nil }
func (d *objectDecoder) BuildRequest(int) *DecodedRequest    { return &d.DecodedRequest }

// A nameSet generates unique names for requests or sessions that have equal names in a file.
type nameSet map[string]int

// makeUnique returns name, with a numeric suffix if name has been returned before.
func (s nameSet) makeUnique(name string) string {
	uniqueName := name
	for s[uniqueName] > 0 {
		s[name]++
		uniqueName = name + "~" + strconv.Itoa(s[name])
	}
	s[uniqueName] = 1
	return uniqueName
}
