package infile

import (
	"errors"
	"io"
	"io/fs"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Record is the destination that a JSON object is scanned into.
type Record interface {
	// Scan replaces the record's content. Scan may be called more than once for the same JSON object.
	Scan(*jsonscan.Scanner)
	// DescribeFailedField returns the field in which Scan failed, if any, and a hint about its valid values.
	DescribeFailedField() (fieldPath, hint string)
}

// A recordStream reads the records of one file. jsonscan.Stream documents the methods.
type recordStream interface {
	Next(parse func(*jsonscan.Scanner)) error
	Peek(parse func(*jsonscan.Scanner)) error
	Skip() bool
	Line() int
}

// A RecordReader reads the JSON objects of several files in sequence.
type RecordReader struct {
	// Columns, if not nil, enables reading a file as a table whose header has some of these columns. Each row
	// is then read as an object.
	Columns []Column
	// LogFormat, if not nil, enables reading a file in that log format. It requires Columns.
	LogFormat LogFormat
	// AllowDuplicates accepts inputs with equal content, for a command that processes each record independently.
	AllowDuplicates bool
	// DecimalSeparator, if not empty, is the decimal separator of all tables. Otherwise the separator is
	// inferred from the numbers in each table.
	DecimalSeparator string

	hasAmbiguousNumbers, isHeaderLimitReached bool

	firstFileName  string
	pendingSources []source
	counter        byteCounter

	duplicates *duplicateChecker // nil for a single input
	pipeHasher *contentHasher    // nil unless the current input is a pipe among several inputs
	hasRecord  bool              // the current input has at least one record

	stream             recordStream     // nil between files
	jsonStream         *jsonscan.Stream // equal to stream, unless the file is a table or a log
	limiter            *expansionLimiter
	isLog              bool
	openedFileCount    int
	isRecordUnconsumed bool // the current record is still in stream
	closeFile          func()
	position           Position
}

// Open returns a reader of the records in paths: one or more files, directories, or "-" for standard input. onProgress,
// if not nil, is called with the number of bytes read and the total, which is -1 if unknown.
func Open(paths []string, onProgress func(readBytes, totalBytes int64)) (*RecordReader, error) {
	var sources []source
	for _, path := range paths {
		pathSources, err := listSources(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, pathSources...)
	}
	return newRecordReader(sources, onProgress), nil
}

// OpenStream returns a reader of the records in reader, without taking ownership: Close leaves reader open.
func OpenStream(reader io.Reader, name string, onProgress func(readBytes, totalBytes int64)) *RecordReader {
	return newRecordReader([]source{newStreamSource(name, reader)}, onProgress)
}

func newRecordReader(sources []source, onProgress func(readBytes, totalBytes int64)) *RecordReader {
	records := &RecordReader{
		firstFileName:  sources[0].name,
		pendingSources: sources,
		counter:        byteCounter{onProgress: onProgress},
	}
	for _, input := range sources {
		records.counter.totalBytes += input.sizeBytes
		if input.sizeBytes < 0 {
			records.counter.totalBytes = -1
			break
		}
	}
	return records
}

// FirstFileName returns the name of the first file, which represents all inputs in messages.
func (r *RecordReader) FirstFileName() string { return r.firstFileName }

// IsLogRecord reports whether the current record comes from a file that is read as a log.
func (r *RecordReader) IsLogRecord() bool { return r.isLog }

// Position returns the position of the current record.
func (r *RecordReader) Position() Position { return r.position }

// Next scans the next record into record, or returns io.EOF after the last record.
func (r *RecordReader) Next(record Record) error {
	err := r.readAcrossFiles(record, func() error { return r.stream.Next(record.Scan) })
	r.isRecordUnconsumed = err != nil
	if !r.isRecordUnconsumed {
		r.limiter.addRecord()
	}
	return err
}

// Peek is like Next, but does not consume the record.
func (r *RecordReader) Peek(record Record) error {
	r.isRecordUnconsumed = true
	return r.readAcrossFiles(record, func() error { return r.stream.Peek(record.Scan) })
}

// PeekFileNumber advances to the next record without consuming it, and returns the 1-based number of its file.
func (r *RecordReader) PeekFileNumber() (int, error) {
	r.isRecordUnconsumed = true
	err := r.readAcrossFiles(&emptyRecord, func() error { return r.stream.Peek(func(*jsonscan.Scanner) {}) })
	return r.openedFileCount, err
}

// emptyRecord is the Record for errors between records, which have no field. emptyRecord is never passed to a scanner.
var emptyRecord Object

// Skip discards the current record, and reports whether the next record can be read.
func (r *RecordReader) Skip() bool {
	if r.stream != nil && r.isRecordUnconsumed {
		r.limiter.addRecord()
		return r.stream.Skip()
	}
	return r.stream != nil
}

// readAcrossFiles calls readRecord on the current file, and on the following files while readRecord returns io.EOF.
func (r *RecordReader) readAcrossFiles(record Record, readRecord func() error) error {
	for {
		if r.stream == nil {
			if err := r.openNextFile(); err != nil {
				return err
			}
		}
		if err := r.limiter.checkRecordCount(); err != nil {
			r.Close() // so that Skip cannot resume after this error
			return r.position.Errorf("", "%v", err)
		}
		err := readRecord()
		r.position.Line = r.stream.Line()
		if err == nil {
			r.hasRecord = true
			return nil
		}
		if !errors.Is(err, io.EOF) {
			return r.position.WrapScanError(err, record)
		}
		r.Close()
		if r.pipeHasher != nil && r.hasRecord {
			if err := r.duplicates.addDigest(r.position.File, r.pipeHasher.hasher.Sum128()); err != nil {
				return err
			}
		}
	}
}

func (r *RecordReader) openNextFile() error {
	if len(r.pendingSources) == 0 {
		return io.EOF
	}
	if r.openedFileCount == 0 && !r.AllowDuplicates {
		if err := r.checkDuplicateFiles(); err != nil {
			return err
		}
	}
	nextSource := r.pendingSources[0]
	r.pendingSources, r.position = r.pendingSources[1:], Position{File: nextSource.name}
	file, err := nextSource.openDecoded(&r.counter)
	if _, isSystemError := errors.AsType[*fs.PathError](err); isSystemError {
		return wrapReadError(nextSource.name, err)
	} else if err != nil {
		return r.position.Errorf("", "%v", err)
	}
	r.closeFile = file.close
	r.openedFileCount++
	text := file.Reader
	r.pipeHasher, r.hasRecord = nil, false
	if r.duplicates != nil && nextSource.sizeBytes < 0 {
		r.pipeHasher = new(contentHasher)
		text = io.TeeReader(text, r.pipeHasher)
	}
	r.limiter = file.limiter
	r.isLog = false
	if r.Columns != nil {
		r.stream, text = r.detectLogOrTable(text)
		if r.stream != nil {
			return nil
		}
	}
	r.jsonStream = jsonscan.NewStream(text, limits.MaxRecordBytes)
	r.stream = r.jsonStream
	return nil
}

// Close releases the current file.
func (r *RecordReader) Close() {
	if r.stream != nil {
		r.closeFile()
		r.stream = nil
	}
}

// A byteCounter reports progress through the input files, in bytes before decompression.
type byteCounter struct {
	reader                io.Reader
	readBytes, totalBytes int64
	onProgress            func(readBytes, totalBytes int64)
}

func (c *byteCounter) Read(buf []byte) (int, error) {
	byteCount, err := c.reader.Read(buf)
	c.readBytes += int64(byteCount)
	if c.onProgress != nil {
		c.onProgress(c.readBytes, c.totalBytes)
	}
	return byteCount, err
}
