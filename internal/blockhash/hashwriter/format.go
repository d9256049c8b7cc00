package hashwriter

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/kvlens/kvlens/hashchain"
	"github.com/kvlens/kvlens/internal/blockhash/hashinput"
	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
)

// A Format contains validated Options, and determines the output line of each request.
type Format struct {
	engine         *hashchain.Engine
	hashesPerBlock int // only the last of every hashesPerBlock hashes is written
	listFields     []listField
}

// A listField is a field of an output line that has one entry per block.
type listField struct {
	name        string
	appendEntry func(buf []byte, hash hashchain.Hash) []byte
}

// NewFormat validates options and returns their Format. It calls onWarning for each warning.
func NewFormat(options Options, onWarning func(string)) (*Format, error) {
	hashBlockSize := options.Engine.BlockSize
	if options.GroupBlockSize%hashBlockSize != 0 {
		return nil, fmt.Errorf("--group-block-size %d is not a multiple of --block-size %d, which is the engine's "+
			"hash block size", options.GroupBlockSize, hashBlockSize)
	}
	engine, err := options.newEngine(onWarning)
	if err != nil {
		return nil, err
	}
	prefix, err := options.buildStorePrefix()
	if err != nil {
		return nil, err
	}

	format := &Format{
		engine, cmp.Or(options.GroupBlockSize/hashBlockSize, 1), []listField{{"block_hashes", newHexAppender("")}},
	}
	if options.IncludeEventHashes {
		appendEntry := func(buf []byte, hash hashchain.Hash) []byte {
			return strconv.AppendUint(buf, hash.VLLMEvent(), 10)
		}
		if options.Engine.Profile == hashchain.SGLang05 {
			appendEntry = func(buf []byte, hash hashchain.Hash) []byte {
				return strconv.AppendInt(buf, hash.SGLangEvent(), 10)
			}
		}
		format.listFields = append(format.listFields, listField{"event_hashes", appendEntry})
	}
	if prefix != "" {
		format.listFields = append(format.listFields, listField{"store_keys", newHexAppender(prefix)})
	}
	return format, nil
}

// newHexAppender returns a function that appends a JSON string: prefix, followed by a hash in hex.
func newHexAppender(prefix string) func([]byte, hashchain.Hash) []byte {
	quotedPrefix := jsonwriter.AppendString(nil, prefix)
	quotedPrefix = quotedPrefix[:len(quotedPrefix)-1]
	return func(buf []byte, hash hashchain.Hash) []byte {
		buf, _ = hash.AppendText(append(buf, quotedPrefix...)) // AppendText never fails
		return append(buf, '"')
	}
}

// NewConverter returns a converter of requests to output lines, for use by one goroutine.
func (f *Format) NewConverter() infile.Converter {
	return &converter{f.NewLineEncoder(), hashinput.NewRecord()}
}

type converter struct {
	*LineEncoder
	*hashinput.Record
}

func (c *converter) Convert(buf []byte, recordIndex int, position infile.Position) ([]byte, error) {
	if err := c.Validate(position); err != nil {
		return buf, err
	}
	if !c.HasID() {
		c.ID = strconv.Itoa(recordIndex)
	}
	buf, err := c.AppendLine(buf, c.ID, c.Tokens, c.Extras)
	return buf, hashinput.AddErrorPosition(err, position)
}

// LineEncoder encodes output lines in a Format. It is not safe for concurrent use.
type LineEncoder struct {
	*Format
	hashes []hashchain.Hash
}

// NewLineEncoder returns an encoder of output lines in f.
func (f *Format) NewLineEncoder() *LineEncoder { return &LineEncoder{Format: f} }

// AppendLine appends the output line of a request to buf. On an error, buf is unchanged.
func (l *LineEncoder) AppendLine(buf []byte, id string, tokens []int64, extras hashchain.Extras) ([]byte, error) {
	hasher, err := l.engine.NewHasher(extras)
	if err == nil {
		l.hashes, err = hasher.Append(l.hashes[:0], tokens...)
	}
	if err != nil {
		return buf, err
	}
	buf = jsonwriter.AppendString(append(buf, `{"id":`...), id)
	for _, field := range l.listFields {
		buf = append(append(append(buf, `,"`...), field.name...), `":[`...)
		for i := l.hashesPerBlock - 1; i < len(l.hashes); i += l.hashesPerBlock {
			if i >= l.hashesPerBlock {
				buf = append(buf, ',')
			}
			buf = field.appendEntry(buf, l.hashes[i])
		}
		buf = append(buf, ']')
	}
	return append(buf, "}\n"...), nil
}
