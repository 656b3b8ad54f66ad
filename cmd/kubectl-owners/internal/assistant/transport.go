package assistant

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"k8s.io/apimachinery/pkg/util/wait"
)

// longestMessage is far above that of any request that these tools take.
const longestMessage = 1 << 20

// newTransport answers a line that is no message with an error. The SDK's own transport would end the session.
func newTransport(in io.Reader, out io.Writer) mcp.Transport {
	shared := &output{Writer: out, open: map[jsonrpc.ID]bool{}}
	messages, valid := io.Pipe()
	go func() {
		lines := bufio.NewReaderSize(in, longestMessage)
		for {
			line, isCut, err := lines.ReadLine()
			if err != nil {
				shared.awaitAnswers()
				_ = valid.CloseWithError(err)
				return
			}
			message, errOfLine := jsonrpc.DecodeMessage(line)
			switch {
			case len(bytes.TrimSpace(line)) == 0:
			case errOfLine == nil && json.Valid(line) && !isCut:
				shared.expect(message)
				_, _ = valid.Write(append(bytes.TrimSpace(bytes.Clone(line)), '\n')) // It fails only once the server has ended.
			default:
				for isCut {
					_, isCut, _ = lines.ReadLine() // The next read gives its error again.
				}
				_, _ = io.WriteString(
					shared,
					`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"each line must be one JSON-RPC message of at most 1 MiB"}}`+"\n",
				)
			}
		}
	}()
	return &mcp.IOTransport{Reader: messages, Writer: shared}
}

// output keeps messages whole, each of which is one write. It knows which requests have no answer yet.
type output struct {
	io.Writer
	mu   sync.Mutex
	open map[jsonrpc.ID]bool
}

func (w *output) expect(message jsonrpc.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r, ok := message.(*jsonrpc.Request); ok && r.ID.IsValid() && (r.Method == "initialize" || strings.HasPrefix(r.Method, "tools/")) {
		w.open[r.ID] = true
	}
}

func (w *output) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	message, _ := jsonrpc.DecodeMessage(line) // One that does not decode answers nothing.
	if r, ok := message.(*jsonrpc.Response); ok {
		delete(w.open, r.ID)
	}
	return w.Writer.Write(line)
}

// awaitAnswers lets the requests finish that came before the end of the input. The SDK would drop them.
func (w *output) awaitAnswers() {
	isDone := func(context.Context) (bool, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.open) == 0, nil
	}
	_ = wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, time.Minute, true, isDone) // The server ends in any case.
}

func (*output) Close() error { return nil }
