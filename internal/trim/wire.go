package trim

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// unread lists the protobuf fields to skip. Of one that has a list of its own, only those are skipped.
type unread map[protowire.Number]unread

// The numbers are those of k8s.io/api's generated.proto, and never change.
var (
	unreadMetadata = unread{17: nil} // managedFields
	// command, args, ports, env, volumeMounts, the probes, lifecycle, securityContext and envFrom
	unreadContainer = unread{3: nil, 4: nil, 6: nil, 7: nil, 9: nil, 10: nil, 11: nil, 22: nil, 12: nil, 15: nil, 19: nil}
	// allocatedResources, resources and volumeMounts
	unreadContainerStatus = unread{10: nil, 11: nil, 12: nil}

	unreadByKind = map[string]unread{
		"Pod": {
			1: unreadMetadata,
			2: {1: nil, 2: unreadContainer, 20: unreadContainer}, // volumes, containers, initContainers
			3: {8: unreadContainerStatus, 10: unreadContainerStatus},
		},
		"Node": {1: unreadMetadata, 3: {1: nil, 7: nil, 8: nil}}, // capacity, nodeInfo and images
	}
)

// Skipping is a serializer that doesn't decode the bulk of a watched pod or node, only for Object to drop it.
type Skipping struct{ runtime.NegotiatedSerializer }

// DecoderToVersion implements runtime.NegotiatedSerializer.
func (s Skipping) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return skipping{s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type skipping struct{ runtime.Decoder }

// Decode overwrites data, which a watch has copied for each event.
func (s skipping) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	const magic, typeField, objectField = "k8s\x00", 1, 2
	if envelope, isProtobuf := bytes.CutPrefix(data, []byte(magic)); isProtobuf {
		var named runtime.TypeMeta
		if number, _, n := protowire.ConsumeTag(envelope); number == typeField {
			encoded, _ := protowire.ConsumeBytes(envelope[n:])
			_ = named.Unmarshal(encoded) // The decoder reports what is malformed.
		}
		if fields := unreadByKind[named.Kind]; fields != nil {
			data = data[:len(magic)+len(unread{objectField: fields}.skip(envelope))]
		}
	}
	return s.Decoder.Decode(data, kind, into)
}

// skip shortens a message in place. From a malformed field on, it leaves the message as it is.
func (u unread) skip(message []byte) []byte {
	kept := message[:0]
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(kept, message...)
		}
		switch inner, listed := u[number]; {
		case !listed || kind != protowire.BytesType:
			kept = append(kept, message[:size]...)
		case inner != nil:
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, kind), inner.skip(value))
		}
		message = message[size:]
	}
	return kept
}
