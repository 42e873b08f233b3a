/* A listening port with a thread of its own, for short exchanges with callers that know the job's
 * secret. It serves one caller at a time, so an exchange must not wait for any other. */
#ifndef RUNTIME_NET_SERVER_H
#define RUNTIME_NET_SERVER_H

#include "runtime/net/dial.h"

/* Runs on the server's thread, and takes ownership of the socket. That blocks, within a time limit.
 */
typedef void connection_handler(void *owner, int socket);

/* Takes ownership of the listening socket. */
struct socket_server *socket_server_new(const struct credentials *credentials, int listener,
                                        connection_handler *handler, void *owner);
/* The handler does not run after this returns. */
void socket_server_free(struct socket_server *server);

#endif
