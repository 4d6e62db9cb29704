// Asking server.py. A request and its reply are each a list of byte strings.
#pragma once
#include <string>
#include <string_view>
#include <vector>

using Reply = std::vector<std::string>;

// The first field names the request. If the server cannot do it, it has recorded why, and this throws a Failure.
Reply ask(const std::vector<std::string_view> &fields);
// The same, where there is nothing to be done about a failure.
Reply tell(const std::vector<std::string_view> &fields) noexcept;

void use_server(const char *socket_path);
// The private folder that holds the socket.
std::string server_folder();
