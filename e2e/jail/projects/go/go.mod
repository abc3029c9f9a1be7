module app

go 1.21

require example.test/greeting v1.0.0
