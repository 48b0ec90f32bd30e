package serve

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// inetDiagSockID, inetDiagRequest and inetDiagReply follow linux/inet_diag.h, after a netlink header.
type inetDiagSockID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

type inetDiagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	ID               inetDiagSockID
}

type inetDiagReply struct {
	Header        unix.NlMsghdr
	Family, State uint8
	_             [2]byte
	ID            inetDiagSockID
	_             [3]uint32
	UID, Inode    uint32
}

// socketOwner returns the user of this machine's TCP socket from source to destination. Asking the
// kernel for the one socket is exact, where /proc/net/tcp is slow and skips rows as they change.
func socketOwner(source, destination netip.AddrPort) (int, error) {
	const noCookie, established = ^uint32(0), 1
	request := inetDiagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if source.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], destination.Port())
	copy(request.ID.Source[:], source.Addr().Unmap().AsSlice())
	copy(request.ID.Destination[:], destination.Addr().Unmap().AsSlice())
	request.ID.Cookie = [2]uint32{noCookie, noCookie}
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return 0, err
	}

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, message); err != nil { // The kernel answers within this call.
		return 0, err
	}
	answer := make([]byte, 1024)
	n, err := unix.Read(fd, answer)
	if err != nil {
		return 0, err
	}
	var reply inetDiagReply
	_, err = binary.Decode(answer[:n], binary.NativeEndian, &reply)
	// A socket that its owner has closed is reported as root's.
	if err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.State != established || reply.Inode == 0 {
		return 0, errors.New("the kernel reports no open socket for the client")
	}
	return int(reply.UID), nil
}
