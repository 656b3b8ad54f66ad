package object

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// This file decodes PartialObjectMetadata from protobuf as it streams in. apimachinery's decoder
// needs a whole response in memory, and builds the managedFields and annotations that we drop.
// Field numbers are those of k8s.io/apimachinery's generated.proto files.

// maxMessage is far above what etcd stores for one object.
const maxMessage = 64 << 20

var (
	protoMagic   = []byte("k8s\x00")
	errMalformed = errors.New("malformed protobuf")
	noExtra      Extra
)

type protoReader struct {
	in      *bufio.Reader
	offset  uint64
	scratch []byte
	typ     *kinds.Type
	refs    map[string]*Ref // by encoding
	last    string          // the previous object's namespace
}

// ReadProtoList decodes a PartialObjectMetadataList and returns its continue token.
// A stream that ends early is an error.
func ReadProtoList(in *bufio.Reader, t *kinds.Type) (items []*Object, next string, err error) {
	r := protoReader{in: in, typ: t, refs: map[string]*Ref{}}
	err = r.payload(func(number protowire.Number, message []byte) error {
		switch number {
		case 1: // metadata
			return fields(message, func(f field) error {
				if f.number == 3 {
					next = string(f.bytes)
				}
				return nil
			})
		case 2: // items
			return fields(message, func(f field) error {
				if f.number != 1 {
					return nil
				}
				o, err := r.object(f.bytes)
				items = append(items, o)
				return err
			})
		}
		return nil
	})
	return items, next, err
}

// ReadProto decodes one PartialObjectMetadata.
func ReadProto(in *bufio.Reader, t *kinds.Type) (*Object, error) {
	r := protoReader{in: in, typ: t, refs: map[string]*Ref{}}
	var o *Object
	err := r.payload(func(number protowire.Number, message []byte) (err error) {
		if number == 1 {
			o, err = r.object(message)
		}
		return err
	})
	if err == nil && o == nil {
		err = errMalformed
	}
	return o, err
}

// payload opens the runtime.Unknown envelope and passes on each field of the message inside.
func (r *protoReader) payload(each func(protowire.Number, []byte) error) error {
	magic, err := r.take(uint64(len(protoMagic)))
	if err != nil {
		return err
	}
	if !bytes.Equal(magic, protoMagic) {
		return errMalformed
	}
	number, size, err := r.header()
	for ; err == nil && number != 2; number, size, err = r.header() {
		if _, err := r.take(size); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	for start, total := r.offset, size; r.offset-start < total; {
		if number, size, err = r.header(); err != nil {
			return err
		}
		message, err := r.take(size)
		if err != nil {
			return err
		}
		if r.offset-start > total {
			return errMalformed
		}
		if err := each(number, message); err != nil {
			return err
		}
	}
	// Reading to the end verifies gzip's checksum, and frees the connection.
	_, err = io.Copy(io.Discard, r.in)
	return err
}

// header reads a tag and a length. The envelope and the list have no other kind of field.
func (r *protoReader) header() (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, cutShort(err)
	}
	number, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType {
		return 0, 0, errMalformed
	}
	size, err := binary.ReadUvarint(r)
	return number, size, cutShort(err)
}

func (r *protoReader) ReadByte() (byte, error) {
	r.offset++
	return r.in.ReadByte()
}

// take returns the next bytes, which are valid until the next read.
func (r *protoReader) take(size uint64) ([]byte, error) {
	if size > maxMessage {
		return nil, fmt.Errorf("%w: a field of %d bytes", errMalformed, size)
	}
	r.offset += size
	if buffered, err := r.in.Peek(int(size)); err == nil { // Most items need no copy.
		_, err = r.in.Discard(len(buffered))
		return buffered, err
	} else if !errors.Is(err, bufio.ErrBufferFull) {
		return nil, cutShort(err)
	}
	r.scratch = slices.Grow(r.scratch[:0], int(size))[:size]
	_, err := io.ReadFull(r.in, r.scratch)
	return r.scratch, cutShort(err)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *protoReader) object(message []byte) (*Object, error) {
	o := &Object{Type: r.typ, Extra: &noExtra}
	var name, uid []byte
	var deleted int64
	var finalizers []string
	err := fields(message, func(f field) (err error) {
		switch f.number {
		case 1:
			name = f.bytes
		case 3:
			if r.last != string(f.bytes) {
				r.last = string(f.bytes)
			}
			o.Namespace = r.last
		case 5:
			uid = f.bytes
		case 8:
			o.Created, err = seconds(f.bytes)
		case 9:
			deleted, err = seconds(f.bytes)
		case 13:
			var ref *Ref
			ref, err = r.ref(f.bytes)
			o.Refs = append(o.Refs, ref)
		case 14:
			finalizers = append(finalizers, string(f.bytes))
		}
		return err
	})
	both := string(name) + string(uid) // One allocation, not two.
	o.Name, o.UID = both[:len(name)], types.UID(both[len(name):])
	if deleted != 0 || finalizers != nil {
		o.Extra = &Extra{Deleted: deleted, Finalizers: finalizers}
	}
	return o, err
}

func (r *protoReader) ref(message []byte) (*Ref, error) {
	if ref := r.refs[string(message)]; ref != nil {
		return ref, nil
	}
	ref, encoded := &Ref{}, string(message)
	r.refs[encoded] = ref
	return ref, fields(message, func(f field) error {
		value := encoded[f.end-len(f.bytes) : f.end]
		switch f.number {
		case 1:
			ref.Kind = value
		case 3:
			ref.Name = value
		case 4:
			ref.UID = types.UID(value)
		case 5:
			ref.APIVersion = value
		case 6:
			ref.Controller = flagOf(new(f.varint != 0))
		case 7:
			ref.Block = flagOf(new(f.varint != 0))
		}
		return nil
	})
}

func seconds(message []byte) (s int64, err error) {
	err = fields(message, func(f field) error {
		if f.number == 1 {
			s = int64(f.varint)
		}
		return nil
	})
	return s, err
}

type field struct {
	number protowire.Number
	bytes  []byte
	varint uint64
	end    int // offset in the message
}

func fields(message []byte, each func(field) error) error {
	for at := 0; at < len(message); {
		number, wireType, n := protowire.ConsumeTag(message[at:])
		if n < 0 {
			return errMalformed
		}
		at += n
		f := field{number: number}
		switch wireType {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message[at:])
		case protowire.VarintType:
			f.varint, n = protowire.ConsumeVarint(message[at:])
		default:
			n = protowire.ConsumeFieldValue(number, wireType, message[at:])
		}
		if n < 0 {
			return errMalformed
		}
		at += n
		f.end = at
		if err := each(f); err != nil {
			return err
		}
	}
	return nil
}
