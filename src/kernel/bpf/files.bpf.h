// The part of our BPF program that describes open files, as call_subject.h lays out.
//
// Its global functions are verified once, however often they are called. They can take only numbers.
#pragma once

#include "kernel/bpf/call_subject.h"
#include "kernel/bpf/kernel_types.bpf.h"
#include "kernel/bpf/wait_probe.h"

enum {
	MOST_NAME_BYTES = 256,
	MOST_PATH_STEPS = 64,
	UNIX_PATH_BYTES = 108,
	MODE_TYPE = 0170000,
	MODE_FIFO = 0010000,
	MODE_SOCKET = 0140000,
	FAMILY_UNIX = 1,
	FAMILY_V4 = 2,
	FAMILY_V6 = 10,
	STATE_CLOSED = 7,
	STATE_LISTENS = 10,
};

struct qstr {
	__u64 hash_len;
	const char *name;
} RELOCATED;

struct hlist_bl_node {
	void *pprev;
} RELOCATED;

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
} RELOCATED;

struct vfsmount {
	struct dentry *mnt_root;
} RELOCATED;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} RELOCATED;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} RELOCATED;

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	__u32 i_generation;
} RELOCATED;

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
} RELOCATED;

struct fdtable {
	unsigned max_fds;
	struct file **fd;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
} RELOCATED;

struct task_struct___files {
	struct files_struct *files;
} RELOCATED;

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__u64 skc_addrpair;
	__u32 skc_daddr, skc_rcv_saddr, skc_portpair;
	__u16 skc_dport, skc_num, skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATED;

struct sock {
	__u16 sk_protocol;
} RELOCATED;

struct socket {
	struct sock_common *sk;
} RELOCATED;

struct sockaddr_un {
	char sun_path[UNIX_PATH_BYTES];
} RELOCATED;

struct unix_address {
	int len;
	struct sockaddr_un name[1];
} RELOCATED;

struct unix_sock {
	struct unix_address *addr;
	struct unix_sock *peer;
} RELOCATED;

/// A CPU's own.
struct desk {
	struct description description;
	/// A name may run over the end of the text.
	char overrun[MOST_NAME_BYTES];
	/// Where the walk up a path has come to.
	__u64 dentry, mount;
	/// The one that all pipes are on, or 0.
	__u64 pipe_mount;
	/// The files that the call waits on. One more than can be named stands for any more.
	__u64 files[MOST_NAMED_DESCRIPTORS + 1];
	__u64 count, table, table_size;
	__u8 selected[3][MOST_SELECTED / 8];
	struct call_subject subject;
};

MAP(desks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct desk, 1, 0);
MAP(descriptions, BPF_MAP_TYPE_LRU_HASH, __u64, struct description, PROBE_MOST_DESCRIPTIONS, 0);

// NOLINTBEGIN(*-no-int-to-ptr)
static __always_inline struct desk *own_desk(void)
{
	return bpf_map_lookup_elem(&desks, &(__u32){ 0 });
}

static __always_inline struct description *begin_description(struct desk *desk, enum description_kind kind)
{
	__builtin_memset(&desk->description, 0, offsetof(struct description, text));
	desk->description.kind = kind;
	return &desk->description;
}

static __always_inline __u64 keep_description(struct desk *desk, __u64 key)
{
	return bpf_map_update_elem(&descriptions, &key, &desk->description, BPF_ANY) ? 0 : key;
}

static long step_up(__u32 step, void *unused)
{
	struct desk *desk = own_desk();
	if (!desk)
		return 1;
	struct description *description = &desk->description;
	struct dentry *dentry = (void *)desk->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = (void *)desk->mount;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		desk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		desk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		return description->is_whole = desk->mount == (__u64)mount;
	}
	const char *name = BPF_CORE_READ(dentry, d_name.name);
	__u64 used = description->length;
	if (used >= PROBE_PATH_BYTES)
		return 1;
	long more = bpf_probe_read_kernel_str(description->text + used, MOST_NAME_BYTES, name);
	if (more <= 0 || used + more > PROBE_PATH_BYTES)
		return 1;
	description->length += more;
	desk->dentry = (__u64)parent;
	if (parent == dentry && !step)
		description->kind = DESCRIBES_PATHLESS;
	return parent == dentry;
}

static __always_inline __u64 describe_path(struct desk *desk, struct file *file, struct inode *inode, unsigned mode)
{
	struct dentry *dentry = READ_FIELD(file, f_path.dentry);
	__u64 mount = (__u64)READ_FIELD(file, f_path.mnt) - bpf_core_field_offset(((struct mount *)0)->mnt);
	__u64 number = READ_FIELD(inode, i_ino), is_unlinked = !READ_FIELD(dentry, d_hash.pprev);
	// The hash of a name is also one of its folder.
	__u64 key =
		probe_mix(probe_mix(probe_mix((__u64)dentry + is_unlinked, mount), READ_FIELD(dentry, d_name.hash_len)),
			  number ^ (__u64)READ_FIELD(inode, i_generation) << 32);
	// A FIFO can be a mount's root too, but then it is hashed.
	bool is_pipe = (mode & MODE_TYPE) == MODE_FIFO && is_unlinked && READ_FIELD(dentry, d_parent) == dentry;
	if (is_pipe)
		desk->pipe_mount = (__u64)READ_FIELD(file, f_path.mnt);
	if (bpf_map_lookup_elem(&descriptions, &key))
		return key;
	struct description *description = begin_description(desk, DESCRIBES_PATH);
	desk->dentry = (__u64)dentry;
	desk->mount = mount;
	bpf_loop(MOST_PATH_STEPS, step_up, NULL, 0);
	description->is_deleted = is_unlinked && BPF_CORE_READ(dentry, d_parent) != dentry;
	description->words[0] = number;
	if (is_pipe)
		description->kind = DESCRIBES_PIPE;
	return keep_description(desk, key);
}

static __always_inline void describe_unix(struct description *description, struct unix_sock *socket)
{
	struct unix_address *address = BPF_CORE_READ(socket, peer, addr);
	if (address)
		description->role = SOCKET_PEER;
	else if (!(address = BPF_CORE_READ(socket, addr)))
		description->role = SOCKET_UNNAMED;
	description->length = BPF_CORE_READ(address, len) - sizeof(__u16);
	bpf_probe_read_kernel(description->text, UNIX_PATH_BYTES,
			      (char *)address + bpf_core_field_offset(address->name) + sizeof(__u16));
}

static __always_inline void describe_internet(struct description *description, struct sock_common *socket, bool is_open)
{
	bool has_peer = is_open && (description->port = BPF_CORE_READ(socket, skc_dport));
	if (has_peer)
		description->role = SOCKET_PEER;
	else if (!(description->port = __builtin_bswap16(BPF_CORE_READ(socket, skc_num))))
		description->role = SOCKET_UNNAMED;
	__u64 offset =
		has_peer ? bpf_core_field_offset(socket->skc_daddr) : bpf_core_field_offset(socket->skc_rcv_saddr);
	if (description->family == FAMILY_V6 && bpf_core_field_exists(socket->skc_v6_daddr))
		offset = has_peer ? bpf_core_field_offset(socket->skc_v6_daddr)
				  : bpf_core_field_offset(socket->skc_v6_rcv_saddr);
	bpf_probe_read_kernel(description->text, sizeof(struct in6_addr), (char *)socket + offset);
}

/// Its key changes with its peer.
static __always_inline __u64 describe_socket(struct desk *desk, struct file *file, struct inode *inode)
{
	struct socket *outer = READ_FIELD(file, private_data);
	struct sock_common *socket = READ_FIELD(outer, sk);
	__u16 family = READ_FIELD(socket, skc_family);
	__u64 state = READ_FIELD(socket, skc_state), peer[2] = { 0 };
	bool is_unix = family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock);
	if (is_unix)
		peer[0] = (__u64)READ_FIELD((struct unix_sock *)socket, peer);
	else if (family == FAMILY_V6 && bpf_core_field_exists(socket->skc_v6_daddr))
		bpf_core_read(peer, sizeof(peer), &socket->skc_v6_daddr);
	else
		peer[0] = READ_FIELD(socket, skc_addrpair);
	__u64 key = probe_mix(probe_mix(probe_mix(probe_mix(0, READ_FIELD(inode, i_ino)), peer[0]), peer[1]),
			      state << 32 | READ_FIELD(socket, skc_portpair));
	if (!socket || bpf_map_lookup_elem(&descriptions, &key))
		return socket ? key : 0;
	struct description *description = begin_description(desk, DESCRIBES_SOCKET);
	description->family = family;
	description->protocol = BPF_CORE_READ((struct sock *)socket, sk_protocol);
	description->role = state == STATE_LISTENS ? SOCKET_LISTENS : SOCKET_BOUND;
	if (is_unix)
		describe_unix(description, (struct unix_sock *)socket);
	else if (family == FAMILY_V4 || family == FAMILY_V6)
		describe_internet(description, socket, state != STATE_CLOSED);
	else
		description->role = SOCKET_UNNAMED;
	return keep_description(desk, key);
}

__u64 describe_file(__u64 address);

/// Returns the key of its description, or 0.
__noinline __u64 describe_file(__u64 address)
{
	struct file *file = (void *)address;
	struct inode *inode = READ_FIELD(file, f_inode);
	struct desk *desk = own_desk();
	if (!desk || !inode)
		return 0;
	unsigned mode = READ_FIELD(inode, i_mode);
	return (mode & MODE_TYPE) == MODE_SOCKET ? describe_socket(desk, file, inode)
						 : describe_path(desk, file, inode, mode);
}

/// The inode of a pipe that has no name, or 0. After a CPU's first, those need no description.
static __always_inline __u64 pipe_number(const struct desk *desk, struct file *file)
{
	bool is_pipe = desk->pipe_mount && (__u64)READ_FIELD(file, f_path.mnt) == desk->pipe_mount;
	return is_pipe ? READ_FIELD(READ_FIELD(file, f_inode), i_ino) : 0;
}
// NOLINTEND(*-no-int-to-ptr)
