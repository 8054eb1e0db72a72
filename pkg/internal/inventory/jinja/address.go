package jinja

var addressFilters, addressTests library
