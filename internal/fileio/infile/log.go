package infile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A LogFormat is a text format in which some lines are records. One LogFormat value is reused for all input files.
type LogFormat interface {
	// MatchesPrefix reports whether prefix, the start of a file that does not begin with JSON, is in this format.
	MatchesPrefix(prefix []byte) bool
	// AppendRecord appends the record in line to object as JSON. It appends nothing if line contains no record.
	AppendRecord(object, line []byte) ([]byte, error)
	// FinishFile returns an error that can be detected only after a complete file has been read.
	FinishFile() error
}

// A logReader reads the records of one file in a log format.
type logReader struct {
	log         LogFormat
	lineScanner *bufio.Scanner
	lineNumber  int
	// object is the JSON of the current record.
	object []byte
}

func newLogStream(text io.Reader, log LogFormat, limiter *expansionLimiter) recordStream {
	logFile := &logReader{log: log, lineScanner: newLineScanner(text)}
	return &adapterStream{loadRecord: logFile.loadRecord, lineNumber: &logFile.lineNumber, limiter: limiter}
}

func (l *logReader) loadRecord() (_ jsonscan.Value, err error) {
	if !l.lineScanner.Scan() {
		return nil, l.finishFile()
	}
	l.lineNumber++
	l.object, err = l.log.AppendRecord(l.object[:0], bytes.TrimRight(l.lineScanner.Bytes(), "\r\n"))
	if err != nil {
		return nil, &rowError{problem: err.Error()}
	}
	return l.object, nil
}

func (l *logReader) finishFile() error {
	if errors.Is(l.lineScanner.Err(), bufio.ErrTooLong) {
		l.lineNumber++
		return fmt.Errorf("the line exceeds the limit of %d MiB", limits.MaxRecordBytes>>20)
	}
	l.lineNumber = 0 // the remaining errors apply to the file, not to a line
	return cmp.Or(l.lineScanner.Err(), l.log.FinishFile(), io.EOF)
}
