package assistant

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// longestMessage is far above that of any request that these tools take.
const longestMessage = 1 << 20

// newTransport answers a line that is no message with an error. The SDK's own transport would end the session.
func newTransport(in io.Reader, out io.Writer) mcp.Transport {
	shared := &lockedWriter{Writer: out}
	messages, valid := io.Pipe()
	go func() {
		lines := bufio.NewReaderSize(in, longestMessage)
		for {
			line, isCut, err := lines.ReadLine()
			if err != nil {
				_ = valid.CloseWithError(err)
				return
			}
			_, errOfLine := jsonrpc.DecodeMessage(line)
			switch {
			case len(bytes.TrimSpace(line)) == 0:
			case errOfLine == nil && json.Valid(line) && !isCut:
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

// lockedWriter keeps messages whole, each of which is one write.
type lockedWriter struct {
	io.Writer
	mu sync.Mutex
}

func (w *lockedWriter) Write(message []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Writer.Write(message)
}

func (*lockedWriter) Close() error { return nil }
