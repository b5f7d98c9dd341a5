import { Injectable } from '@nestjs/common';
import { Cron } from '@nestjs/schedule';
import { appendFile } from 'node:fs/promises';

@Injectable()
export class Invoices {
  @Cron('0 3 * * *', { timeZone: 'UTC' })
  async send(): Promise<void> {
    await appendFile('outbox.txt', 'Your invoice is ready.\n');
  }
}
