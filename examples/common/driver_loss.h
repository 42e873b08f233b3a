/* `failover --driver`: a job whose driver is killed, and which then continues from RDD_RESUME. */
#ifndef COMMON_DRIVER_LOSS_H
#define COMMON_DRIVER_LOSS_H

#include "options.h"

/* With RDD_RESUME set, this is the job. Otherwise it runs this program as that job three times: to
 * its end, until a SIGKILL, and once more to finish. */
void demonstrate_driver_loss(const struct options *options);

#endif
