// Package format decodes the records of each trace file format to requests.
//
// A format is one file in this package and one row of [Registry]. The file defines a [Format], which detects the
// format from the first record of a file, and a [Decoder], which converts records to [DecodedRequest] values.
// Package trace opens the files, calls the Decoder, and applies the rules that all formats share.
package format

import (
	"slices"

	"github.com/kvlens/kvlens/internal/fileio/infile"
)

// NameNative and NameMooncake name the formats that can also be written. Mooncake's fields are a subset of the native
// fields.
const (
	NameNative   = "native"
	NameMooncake = "mooncake"
)

// A Format describes one kind of trace file. Each Format is defined in a separate file and listed in Registry.
type Format struct {
	Name string
	// Family is equal for formats whose files can be read as one trace.
	Family string
	// Matches reports whether a file's first record has this format. requirement describes the condition in error
	// messages.
	Matches     func(*Sample) bool
	requirement string
	// typicalFields are lowercase field names, used to suggest the nearest format for an unknown record.
	typicalFields []string
	columns       []infile.Column

	// IsRequestLog is set if a record's model field names the model that served the request.
	IsRequestLog bool

	// DefaultBlockSize is the number of tokens per hash id if the file specifies no block size. 0 selects 512.
	DefaultBlockSize int
	// BlockSizeField, if set, is the field in which every record specifies the block size.
	BlockSizeField string
	// UsesMillis is set if numeric timestamps are in milliseconds, so that a file in seconds could be misread.
	UsesMillis bool
	NewDecoder func(*State) Decoder
	// Link, if set, assigns sessions and dependencies once all the requests are buffered and their timestamps are
	// final.
	Link func(*Buffer) error
}

// Registry lists the formats in order of detection: the first format that matches a record is selected.
var Registry = []*Format{
	&VLLMLog,
	&Weka,
	&dynamoFormat,
	&ragPulseFormat,
	&bailianFormat,
	&nativeFormat,
	&mooncakeFormat,
	&traceLabFormat,
	&Azure,
	&burstGPTFormat,
	&shareGPTFormat,
	&liteLLMFormat,
	&batchFormat,
	&chatFormat,
	&textLogFormat,
}

// ListNames returns the names of all formats, starting with NameNative and NameMooncake.
func ListNames() []string {
	names := []string{NameNative, NameMooncake}
	for _, candidate := range Registry {
		if !slices.Contains(names, candidate.Name) {
			names = append(names, candidate.Name)
		}
	}
	return names
}

// FindByName returns the format with name, or nil.
func FindByName(name string) *Format {
	if i := slices.IndexFunc(Registry, func(candidate *Format) bool { return candidate.Name == name }); i >= 0 {
		return Registry[i]
	}
	return nil
}

// IsCompatibleWith reports whether files in the formats f and otherFormat can be read as one trace.
func (f *Format) IsCompatibleWith(otherFormat *Format) bool {
	return f == otherFormat || f.Family != "" && f.Family == otherFormat.Family
}

func listTableColumns() (columns []infile.Column) {
	for _, candidate := range Registry {
		columns = append(columns, candidate.columns...)
	}
	return columns
}
