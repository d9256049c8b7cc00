package infile

import (
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

// batchBytes is the target size of a batch: large enough that the cost of starting a goroutine is negligible,
// and small enough to fit in a CPU cache.
const batchBytes = 256 << 10

// A Converter converts records to output. Each Converter is used by one goroutine at a time.
type Converter interface {
	Record
	// Convert appends the output for the most recently scanned record to buf. recordIndex is the record's 0-based index
	// across all inputs. On an error, buf is unchanged.
	Convert(buf []byte, recordIndex int, position Position) ([]byte, error)
}

// A batch contains consecutive records that one goroutine converts.
type batch struct {
	converter        Converter
	firstRecordIndex int
	text             []byte // the concatenated text of records
	records          []batchRecord
	output           []byte
	err              error // the error that follows output
	doneSignal       chan struct{}
}

type batchRecord struct {
	jsonscan.RawRecord
	position Position
}

// Convert scans and converts all records in parallel, and calls write with their output in input order, as
// soon as each batch is ready. It stops at the first error, after writing the output of all earlier records.
// It closes r. r.Columns must be nil.
func (r *RecordReader) Convert(ctx context.Context, newConverter func() Converter, write func([]byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batchCount := 2*runtime.GOMAXPROCS(0) + 1
	freeBatches, orderedBatches := make(chan *batch, batchCount), make(chan *batch, batchCount)
	for range batchCount {
		freeBatches <- &batch{converter: newConverter(), doneSignal: make(chan struct{}, 1)}
	}
	// Convert does not wait for this goroutine, because dispatchBatches can block on a pipe.
	go r.dispatchBatches(ctx, freeBatches, orderedBatches)

	for currentBatch := range orderedBatches {
		<-currentBatch.doneSignal
		if err := write(currentBatch.output); err != nil {
			return err
		}
		if errors.Is(currentBatch.err, io.EOF) {
			return nil
		}
		if currentBatch.err != nil {
			return currentBatch.err
		}
		freeBatches <- currentBatch
	}
	return ctx.Err()
}

// dispatchBatches fills free batches and starts their conversion, until the input ends.
func (r *RecordReader) dispatchBatches(ctx context.Context, freeBatches <-chan *batch, orderedBatches chan<- *batch) {
	defer close(orderedBatches)
	defer r.Close()
	for recordCount, hasMore := 0, true; hasMore; {
		select {
		case <-ctx.Done():
			return
		case currentBatch := <-freeBatches:
			currentBatch.firstRecordIndex, currentBatch.err = recordCount, r.fillBatch(currentBatch)
			recordCount, hasMore = recordCount+len(currentBatch.records), currentBatch.err == nil
			orderedBatches <- currentBatch
			go currentBatch.convertRecords()
		}
	}
}

// fillBatch reads records into currentBatch. Once currentBatch has a record, fillBatch returns instead of blocking on
// input.
func (r *RecordReader) fillBatch(currentBatch *batch) error {
	currentBatch.text, currentBatch.records = currentBatch.text[:0], currentBatch.records[:0]
	for len(currentBatch.records) == 0 || len(currentBatch.text) < batchBytes && !r.jsonStream.IsDrained() {
		var rawRecord jsonscan.RawRecord
		err := r.readAcrossFiles(currentBatch.converter, func() (err error) {
			rawRecord, err = r.jsonStream.NextRaw(currentBatch.converter.Scan)
			return err
		})
		if err != nil {
			return err
		}
		r.limiter.addRecord()
		currentBatch.text = append(currentBatch.text, rawRecord.Text...)
		rawRecord.Text = currentBatch.text[len(currentBatch.text)-len(rawRecord.Text):]
		currentBatch.records = append(currentBatch.records, batchRecord{rawRecord, r.position})
	}
	return nil
}

func (b *batch) convertRecords() {
	defer func() { b.doneSignal <- struct{}{} }()
	b.output = b.output[:0]
	for i, record := range b.records {
		err := record.Scan(b.converter.Scan)
		if err != nil {
			err = record.position.WrapScanError(err, b.converter)
		} else {
			b.output, err = b.converter.Convert(b.output, b.firstRecordIndex+i, record.position)
		}
		if err != nil {
			b.err = err
			return
		}
	}
}
