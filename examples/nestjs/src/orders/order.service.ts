import { Injectable, Logger } from '@nestjs/common';
import { CronExpression } from '@nestjs/schedule';
import { AppCron, CronScope } from '../scheduling/app-cron';
import { Flag, isDisabled } from '../scheduling/flags';

@Injectable()
export class OrderService {
  private readonly logger = new Logger(OrderService.name);

  @AppCron(CronExpression.EVERY_MINUTE, { scope: CronScope.WORKER, flag: Flag.PAY_IN, timeout: 300 })
  async matchPayments(): Promise<void> {
    this.logger.log('Matching incoming payments with open orders');
    if (!isDisabled(Flag.RECEIPT_MAIL)) this.logger.log('Sending receipts');
  }

  @AppCron(CronExpression.EVERY_HOUR, { scope: CronScope.WORKER, flag: Flag.ORDER_EXPIRY })
  async expireUnpaid(): Promise<void> {
    this.logger.log('Cancelling the orders that were not paid in time');
  }
}
