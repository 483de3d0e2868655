package feed

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

var decisionsField = (&wire.Report{}).ProtoReflect().Descriptor().Fields().ByName("decisions").Number()

// readReport counts a report's decisions before it decodes them, as two bytes on the wire become about 170 in memory.
func readReport(stream grpc.ServerStream) (*wire.Report, error) {
	undecoded := &emptypb.Empty{}
	if err := stream.RecvMsg(undecoded); err != nil {
		return nil, err
	}
	encoded := undecoded.ProtoReflect().GetUnknown()
	for rest, decisions := encoded, 0; len(rest) > 0; {
		field, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			break // Unmarshal says why.
		}
		if rest = rest[size:]; field == decisionsField {
			decisions++
		}
		if decisions > v1alpha1.MaxOfflineDecisions {
			return nil, status.Errorf(codes.InvalidArgument, "a report may have at most %d decisions", v1alpha1.MaxOfflineDecisions)
		}
	}
	report := &wire.Report{}
	if err := proto.Unmarshal(encoded, report); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "decoding a report: %v", err)
	}
	return report, nil
}
