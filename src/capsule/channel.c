#include "capsule/channel.h"

#include "support/file.h"
#include "trace/codec.h"
#include "trace/fields.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* clang-format off */
#define OWNER struct brief
static const struct field brief_fields[] = {
    [1] = STRING(gtrace_version),
    [2] = RECORD(incident, incident),
    [3] = ENUM(markers, GTRACE_MARKERS_OFF),
    [4] = STRING(driver),
    [5] = STRING(stem),
    [6] = NUMBER(size_limit),
    [7] = NUMBER(timeout_ns),
    [8] = NUMBER(reach),
    [9] = NUMBER(only_reads),
    [10] = RECORDS(incident.uploads, upload),
};
const struct schema brief_schema = SCHEMA(brief_fields, NULL);
#undef OWNER
/* clang-format on */

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool channel_send(int socket, const struct message *message, int descriptor)
{
    union descriptor_room room = {.bytes = {0}};
    struct iovec body = {(void *)message, sizeof(*message)};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    if (descriptor >= 0) {
        packet.msg_control = &room;
        packet.msg_controllen = sizeof(room);
        room.header.cmsg_len = CMSG_LEN(sizeof(descriptor));
        room.header.cmsg_level = SOL_SOCKET;
        room.header.cmsg_type = SCM_RIGHTS;
        memcpy(room.bytes + CMSG_LEN(0), &descriptor, sizeof(descriptor));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) == sizeof(*message);
}

bool channel_receive(int socket, struct message *message, int *descriptor)
{
    union descriptor_room room = {.bytes = {0}};
    struct iovec body = {message, sizeof(*message)};
    struct msghdr packet = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &room, .msg_controllen = sizeof(room)};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    *descriptor = -1;
    if (size > 0 && packet.msg_controllen && room.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, room.bytes + CMSG_LEN(0), sizeof(*descriptor));
    return size == sizeof(*message);
}

int record_to_file(const struct schema *schema, const void *record)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    record_encode(schema, record, &bytes);
    return bytes.failed ? -1 : memory_file(bytes.data, bytes.size);
}

bool record_from_file(const struct schema *schema, void *record, int file, struct arena *arena)
{
    CLEANUP(mapped_file_close) struct mapped_file mapped = mapped_file_open(file);
    struct cursor cursor = cursor_over(mapped.bytes, mapped.size);
    record_decode(schema, record, &cursor, arena);
    return mapped.is_whole && !cursor.error;
}
