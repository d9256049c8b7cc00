package infile

import (
	"bytes"
	"errors"
	"io"

	"github.com/zeebo/xxh3"
)

// prefixBytes is the length of the prefix of each input that is compared first. Only inputs with equal
// prefixes are read to the end.
const prefixBytes = 4 << 10

// A contentHasher digests text without its line terminators, which do not affect the records.
type contentHasher struct {
	hasher    xxh3.Hasher
	byteCount int
	// maxBytes, if positive, is the byteCount at which Write returns errPrefixComplete.
	maxBytes int
}

var errPrefixComplete = errors.New("the prefix of the input has been hashed")

func (h *contentHasher) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		for part := range bytes.SplitSeq(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")) {
			if h.maxBytes > 0 {
				part = part[:min(len(part), h.maxBytes-h.byteCount)]
			}
			_, _ = h.hasher.Write(part) // a hash's Write never fails
			h.byteCount += len(part)
			if h.maxBytes > 0 && h.byteCount == h.maxBytes {
				return 0, errPrefixComplete
			}
		}
	}
	return len(text), nil
}

// digestContent digests the first maxBytes bytes of the text of input, or all of the text if maxBytes is 0.
// It reports false if input cannot be read; reading its records later returns the error.
func digestContent(input source, maxBytes int) (digest xxh3.Uint128, ok bool) {
	file, err := input.openDecoded(nil)
	if err != nil {
		return digest, false
	}
	defer file.close()
	hasher := &contentHasher{maxBytes: maxBytes}
	_, err = io.Copy(hasher, file)
	return hasher.hasher.Sum128(), err == nil || errors.Is(err, errPrefixComplete)
}

// A duplicateChecker finds inputs with equal content, regardless of their compression and encoding.
type duplicateChecker struct {
	columns []Column
	// nameByDigest contains the inputs whose complete content was digested.
	nameByDigest map[xxh3.Uint128]string
}

// CheckDistinctFiles returns an error that names two files with equal content, if paths contains such a pair.
func CheckDistinctFiles(paths []string) error {
	records, err := Open(paths, nil)
	if err != nil {
		return err
	}
	return records.checkDuplicateFiles()
}

// checkDuplicateFiles compares the regular files in r.pendingSources before the first record is read. readAcrossFiles
// compares a pipe at its EOF.
func (r *RecordReader) checkDuplicateFiles() error {
	if len(r.pendingSources) < 2 {
		return nil
	}
	var files []source
	for _, input := range r.pendingSources {
		if input.sizeBytes >= 0 {
			files = append(files, input)
		}
	}
	r.duplicates = &duplicateChecker{columns: r.Columns, nameByDigest: map[xxh3.Uint128]string{}}
	if len(files) == len(r.pendingSources) {
		files = filterEqualPrefixes(files)
	}
	for _, file := range files {
		if digest, ok := digestContent(file, 0); ok && r.duplicates.hasRecords(file) {
			if err := r.duplicates.addDigest(file.name, digest); err != nil {
				return err
			}
		}
	}
	return nil
}

// filterEqualPrefixes returns the files whose first prefixBytes bytes equal the prefix of another file, in their
// original order.
func filterEqualPrefixes(files []source) (candidates []source) {
	prefixDigests, countByPrefix := make([]xxh3.Uint128, len(files)), map[xxh3.Uint128]int{}
	for i, file := range files {
		prefixDigests[i], _ = digestContent(file, prefixBytes) // an unreadable file fails the complete digest too
		countByPrefix[prefixDigests[i]]++
	}
	for i, file := range files {
		if countByPrefix[prefixDigests[i]] > 1 {
			candidates = append(candidates, file)
		}
	}
	return candidates
}

// hasRecords reports whether file has any record. Copies of a file without records, such as a CSV file with
// only a header, do not duplicate any record.
func (c *duplicateChecker) hasRecords(file source) bool {
	records := newRecordReader([]source{file}, nil)
	records.Columns = c.columns
	defer records.Close()
	_, err := records.PeekFileNumber()
	return !errors.Is(err, io.EOF)
}

func (c *duplicateChecker) addDigest(name string, digest xxh3.Uint128) error {
	if firstName, isDuplicate := c.nameByDigest[digest]; isDuplicate {
		return &Error{File: name, Problem: "duplicate input: the file has the same content as " + firstName +
			", so every record would be counted twice; specify only one of the files"}
	}
	c.nameByDigest[digest] = name
	return nil
}
