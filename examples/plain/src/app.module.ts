import { Module } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import { Invoices } from './invoices';

@Module({ imports: [ScheduleModule.forRoot()], providers: [Invoices] })
export class AppModule {}
