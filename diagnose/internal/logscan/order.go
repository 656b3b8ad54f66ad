package logscan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/export"
)

// This file undoes an export: its wrappers, and its order. Most log stores give the newest line first.

// MaxReversed is the size of the largest log that is put in order. It must be held whole.
const MaxReversed = 256 << 20

// unwrapped returns the lines in an export, each after the time that the store gives it. Close it when done.
func unwrapped(in *bufio.Reader) io.ReadCloser {
	records := export.Open(in)
	if records == nil {
		return io.NopCloser(in)
	}
	lines, pipe := io.Pipe()
	go func() {
		out := bufio.NewWriter(pipe)
		err := records.Each(func(r export.Record) error {
			line := out.AvailableBuffer()
			if !r.Time.IsZero() {
				line = append(r.Time.AppendFormat(line, time.RFC3339Nano), ' ')
			}
			_, err := out.Write(append(append(line, bytes.ReplaceAll(r.Text, []byte("\n"), []byte{separator})...), '\n'))
			return err
		})
		if _, isMalformed := errors.AsType[*jsontext.SyntacticError](err); isMalformed || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("the export is cut off or damaged: %w", err)
		}
		pipe.CloseWithError(errors.Join(err, out.Flush()))
	}()
	return lines
}

func timeOf(line []byte) time.Time {
	var e entry
	if e.parse(line[:min(len(line), reach)]); e.stamp == nil {
		return time.Time{}
	}
	return parseTime(e.stamp)
}

// isNewestFirst goes by the first lines. Those of several writers can be a little out of order.
func isNewestFirst(start []byte) bool {
	const enough = 200
	var last time.Time
	back, forward := 0, 0
	for line := range bytes.Lines(start) {
		at := timeOf(line)
		switch {
		case at.IsZero():
			continue
		case at.After(last) && !last.IsZero():
			forward++
		case at.Before(last):
			back++
		}
		if last = at; back+forward == enough {
			break
		}
	}
	return back > 2*forward
}

// oldestFirst returns the lines in the order of their times. If that is another, numbers has where each one was.
func oldestFirst(in io.Reader) (_ io.Reader, numbers []int32, err error) {
	buffered := bufio.NewReaderSize(in, 4*maxEntry)
	start, err := buffered.Peek(buffered.Size())
	if err != nil && !errors.Is(err, io.EOF) { // Peek has taken the error.
		return io.MultiReader(bytes.NewReader(start), failing{err}), nil, nil
	} else if !isNewestFirst(start) {
		return buffered, nil, nil
	}
	all, err := io.ReadAll(io.LimitReader(buffered, MaxReversed+1))
	if len(all) > MaxReversed {
		err = fmt.Errorf("it has its newest line first, and is over %d MiB. Export it with the oldest first, or reverse it with tac", MaxReversed>>20)
	}
	if err != nil {
		return nil, nil, err
	}
	type timed struct {
		text   []byte
		at     time.Time
		number int32
	}
	var lines []timed
	for line := range bytes.Lines(all) {
		lines = append(lines, timed{bytes.TrimSuffix(line, []byte("\n")), timeOf(line), int32(len(lines) + 1)})
	}
	slices.Reverse(lines)
	for i := 1; i < len(lines); i++ {
		if lines[i].at.IsZero() { // It stays after the line that it goes on.
			lines[i].at = lines[i-1].at
		}
	}
	slices.SortStableFunc(lines, func(a, b timed) int { return a.at.Compare(b.at) })
	sorted := make([]byte, 0, len(all)+1)
	for _, line := range lines {
		sorted, numbers = append(append(sorted, line.text...), '\n'), append(numbers, line.number)
	}
	return bytes.NewReader(sorted), numbers, nil
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// InFile returns where a line stands in its file. Line numbers follow the order of time, which may be another.
func (s *Scanner) InFile(file string, number int) int {
	if numbers := s.reordered[file]; number > 0 && number <= len(numbers) {
		return int(numbers[number-1])
	}
	return number
}
