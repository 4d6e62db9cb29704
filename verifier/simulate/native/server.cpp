#include "server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "reports.h"

static LASTING(chosen_socket, std::string);
static int connection = -1;
static pid_t connected_process; // a forked child needs a connection of its own

static std::string socket_path() {
    const char *inherited = getenv("VERIFIER_SIMULATE_SOCKET");
    if (chosen_socket.empty() && inherited) chosen_socket = inherited;
    return chosen_socket;
}

void use_server(const char *path) {
    chosen_socket = path;
    connected_process = 0;
}

std::string server_folder() { return socket_path().substr(0, socket_path().rfind('/')); }

// Nothing that followed could be checked or reported, so the program must not go on as if it had been.
[[noreturn]] static void stop_without_server() {
    fputs(
        "verifier: this program uses the simulated CUDA runtime, and cannot reach the `verifier simulate` that "
        "serves it. Run it under that command, and keep the VERIFIER_SIMULATE variables in its environment.\n",
        stderr);
    _exit(1);
}

static void connect_once() {
    if (connected_process == getpid()) return;
    sockaddr_un address{AF_UNIX, {}};
    socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t length = offsetof(sockaddr_un, sun_path) + strlen(address.sun_path);
    if (address.sun_path[0] == '@') address.sun_path[0] = '\0'; // an abstract address
    if (socket_path().empty() || connect(connection, (sockaddr *)&address, length)) stop_without_server();
    connected_process = getpid();
}

template <class Transfer>
static void transfer_all(size_t size, Transfer transfer) {
    for (size_t done = 0; done < size;) {
        ssize_t count = transfer(done);
        if (count > 0)
            done += count;
        else if (!count || errno != EINTR)
            stop_without_server();
    }
}

static void send_bytes(const void *data, size_t size) {
    transfer_all(size, [&](size_t done) { return send(connection, (char *)data + done, size - done, MSG_NOSIGNAL); });
}

static void receive_bytes(void *data, size_t size) {
    transfer_all(size, [&](size_t done) { return recv(connection, (char *)data + done, size - done, 0); });
}

// A message is the number of its fields, their sizes, and then their bytes.
static Reply exchange(const std::vector<std::string_view> &fields) {
    connect_once();
    std::vector<uint64_t> sizes{fields.size()};
    for (std::string_view field : fields) sizes.push_back(field.size());
    send_bytes(sizes.data(), sizes.size() * sizeof sizes[0]);
    for (std::string_view field : fields) send_bytes(field.data(), field.size());

    uint64_t count;
    receive_bytes(&count, sizeof count);
    sizes.resize(count);
    receive_bytes(sizes.data(), count * sizeof sizes[0]);
    Reply reply;
    for (uint64_t size : sizes) receive_bytes(reply.emplace_back(size, '\0').data(), size);
    return reply;
}

Reply ask(const std::vector<std::string_view> &fields) {
    Reply reply = exchange(fields);
    if (int code = std::stoi(reply.front())) {
        note_problem();
        fail(code);
    }
    reply.erase(reply.begin());
    return reply;
}

Reply tell(const std::vector<std::string_view> &fields) noexcept {
    Reply reply = exchange(fields);
    reply.erase(reply.begin());
    return reply;
}
