/* What an executor prints, forwarded to the driver as whole lines in MSG_OUTPUT. */
#ifndef LAUNCH_OUTPUT_H
#define LAUNCH_OUTPUT_H

#include "net/transport.h"

/* After the transport started and MSG_HELLO was sent. */
void output_start(struct transport *transport);
/* Sends every whole line printed so far. Task threads call it before MSG_TASK_END; it is cheap. */
void output_flush(void);
/* Sends the rest, before the transport stops. */
void output_stop(void);

#endif
